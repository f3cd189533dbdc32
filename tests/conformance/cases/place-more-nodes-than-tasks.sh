# With fewer tasks than nodes the job gets one node for each task; --ntasks-per-node with -n sets the node count.
sbatch -Q -N 3 -n 2 --wrap 'echo $SLURM_JOB_NUM_NODES $SLURM_NTASKS'
sbatch -Q -n 6 --ntasks-per-node=2 --wrap 'echo $SLURM_JOB_NUM_NODES $SLURM_TASKS_PER_NODE'
sbatch -Q -N 2 -c 3 --wrap 'echo $SLURM_JOB_NUM_NODES $SLURM_JOB_CPUS_PER_NODE'
await_empty
cat slurm-[1-3].out
