# squeue lists only the conditions that still stand, and marks one that has failed.
for script in true true false; do sbatch -Q -H --wrap $script; done
sbatch -Q -d afterok:1:2,afterok:3 --wrap true
await_reason 4 Dependency
squeue -h -j 4 -o %E
scontrol release 1
await prints 'afterok:2(unfulfilled),afterok:3(unfulfilled)' squeue -h -j 4 -o %E
scontrol release 3
await_reason 4 DependencyNeverSatisfied
squeue -h -j 4 -o %E
