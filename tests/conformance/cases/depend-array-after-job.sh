# A whole array waits for a preparing job, folded into one line, and a last job waits for the array.
sbatch -Q -H --wrap 'echo prepare >>log'
sbatch -Q -d afterok:1 --array=1-3%1 --wrap 'echo "task $SLURM_ARRAY_TASK_ID" >>log'
sbatch -Q -d afterok:2 --wrap 'echo gather >>log'
await_reason 2 Dependency
await_reason 3 Dependency
squeue -h -S i -j 2,3 -o '%i %r %E'
scontrol release 1
await_empty
cat log
