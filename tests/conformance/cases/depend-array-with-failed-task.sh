# One failed task rules out afterok on its array, and satisfies afternotok and afterany.
sbatch -Q -H --array=1-3 --wrap '[ $SLURM_ARRAY_TASK_ID != 2 ]'
for kind in afterok afternotok afterany; do sbatch -Q -d $kind:1 --wrap true; done
sbatch -Q -d afterok:1_1:1_3 --wrap true
scontrol release 1
await_reason 2 DependencyNeverSatisfied
for job in 3 4 5; do await_state $job COMPLETED; done
squeue -h -t all -S i -j 2,3,4,5 -o '%i %T'
