# With --preserve-env a step's tasks see their job's counts, so that an srun in an interactive shell gets the whole job.
show='echo "nodes $SLURM_NNODES, tasks $SLURM_NTASKS $SLURM_NPROCS, each $SLURM_TASKS_PER_NODE, step $SLURM_STEP_NUM_TASKS"'
salloc -Q -N 2 --ntasks-per-node=2 srun --preserve-env -N 1 -n 1 sh -c "$show"
salloc -Q -N 2 srun -E -N 1 -n 1 sh -c "$show"
salloc -Q -N 2 --ntasks-per-node=2 srun -E -N 1 -n 1 srun --overlap printenv SLURM_PROCID | sort
srun -E sh -c "$show"
