# In brackets, | asks for nodes that all have the same one of the features.
sbatch -Q -w n1 --exclusive --wrap 'sleep 600'
await_state 1 RUNNING
srun -N 2 -C 'intel|amd' printenv SLURM_JOB_NODELIST | uniq
sbatch -Q -N 2 -C '[intel|amd]' --wrap 'echo $SLURM_JOB_NODELIST'
await_reason 3 Resources
squeue -h -j 3 -o '%T %f'
scancel 1
await_state 3 COMPLETED
cat slurm-3.out
