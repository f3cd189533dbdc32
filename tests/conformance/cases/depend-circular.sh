# An update that would make jobs wait for each other, or a job for itself, is refused.
sbatch -Q -H --wrap true
sbatch -Q -d afterok:1 --wrap true
sbatch -Q -d afterany:2 --wrap true
refused scontrol update JobId=1 Dependency=afterok:3
refused scontrol update JobId=1 Dependency=afterok:1
squeue -h -j 1 -o %E
scontrol release 1
await_empty
squeue -h -t all -S i -o '%i %T'
