# scancel -t PENDING with an array's id drops the waiting tasks and lets the running ones finish.
sbatch -Q --array=1-6%2 --wrap 'until [ -e go ]; do sleep 0.1; done; touch finished.$SLURM_ARRAY_TASK_ID'
await prints $'RUNNING\nRUNNING' squeue -h -t R -o %T
status scancel -t PENDING 1
squeue -h -r -o '%i %T' | sort
touch go
await_empty
echo finished.*
