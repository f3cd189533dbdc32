# --prefer picks nodes with a feature while they are free, and others when they are not.
sbatch -Q --prefer=big --exclusive --wrap 'sleep 600'
await_state 1 RUNNING
squeue -h -o %N
sbatch -Q --prefer=big -x n1 --wrap 'echo $SLURM_JOB_NODELIST'
await_state 2 COMPLETED
cat slurm-2.out
