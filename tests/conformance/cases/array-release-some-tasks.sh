# Tasks of a held array can be released by range or list, and the rest stay held.
sbatch -Q -H --array=0-5 --wrap 'touch ran.$SLURM_ARRAY_TASK_ID'
left() { squeue -h -r -o %K | sort | xargs; }
status scontrol release '1_[1-2]'
await prints '0 3 4 5' left
echo ran.*
status scontrol release 1_0,1_5
await prints '3 4' left
echo ran.*
squeue -h -r -o '%i %r' | sort
