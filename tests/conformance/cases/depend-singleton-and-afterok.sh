# singleton combines with other conditions, and a held job of the same name counts as being ahead.
sbatch -Q -H -J chain --wrap 'echo first >>log'
sbatch -Q -H -J other --wrap 'echo other >>log'
sbatch -Q -J chain -d singleton,afterok:2 --wrap 'echo second >>log'
scontrol release 2
await prints 'singleton(unfulfilled)' squeue -h -j 3 -o %E
squeue -h -j 3 -o '%T %r'
scontrol release 1
await_empty
cat log
