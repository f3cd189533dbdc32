# --mem-per-cpu limits how many tasks fit on a node, though it has CPUs to spare.
sbatch -Q -C small -n 4 --mem-per-cpu=2G --wrap 'echo $SLURM_JOB_NODELIST $SLURM_TASKS_PER_NODE'
await_state 1 COMPLETED
cat slurm-1.out
refused sbatch -C small -n 5 --mem-per-cpu=2G --wrap true
