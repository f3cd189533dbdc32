# scontrol wait_job returns once a job's nodes are ready, and fails for an unknown job.
sbatch -Q --wrap 'scontrol wait_job $SLURM_JOB_ID >/dev/null 2>&1; echo "inside $?"'
await_state 1 COMPLETED
cat slurm-1.out
scontrol wait_job 99 || echo failed
