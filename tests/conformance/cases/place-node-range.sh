# -N MIN-MAX takes as many nodes as are free, and waits when fewer than the least are.
srun -N 1-3 printenv SLURM_JOB_NUM_NODES | uniq
sbatch -Q -w n3 --exclusive --wrap 'sleep 600'
await_state 2 RUNNING
srun -N 2-3 printenv SLURM_JOB_NODELIST
sbatch -Q -N 3-5 --wrap 'echo $SLURM_JOB_NUM_NODES'
await_reason 4 Resources
scancel 2
await_state 4 COMPLETED
cat slurm-4.out
refused sbatch -N 3-2 --wrap true
