# salloc --no-shell leaves an allocation behind for srun --jobid to use, until it is cancelled.
status salloc --no-shell -J kept -N 2 -C small
squeue -h -o '%i %j %T %N'
srun --jobid=1 -l printenv SLURMD_NODENAME | sort
srun --jobid=1 -N 1 -n 1 -w n2 sh -c 'echo $SLURM_JOB_ID.$SLURM_STEP_ID $SLURMD_NODENAME'
SLURM_JOB_ID=1 srun -N 1 -n 1 -w n1 sh -c 'echo $SLURM_JOB_ID.$SLURM_STEP_ID $SLURMD_NODENAME'
scancel 1
await_empty
refused srun --jobid=1 true
