# With aftercorr, a failed task strands only its counterpart.
sbatch -Q -H --array=1-3 --wrap '[ $SLURM_ARRAY_TASK_ID != 2 ]'
sbatch -Q -d aftercorr:1 --array=1-3 --wrap 'touch second.$SLURM_ARRAY_TASK_ID'
scontrol release 1
await prints '2_2 DependencyNeverSatisfied' squeue -h -r -o '%i %r'
squeue -h -r -o '%i %T %r'
echo second.*
