# --exclusive gives a job the node's GPUs as well as its CPUs.
sbatch -Q -p gpu --exclusive --gres=gpu:1 --mem=1G --wrap 'echo $SLURM_CPUS_ON_NODE $SLURM_GPUS_ON_NODE $SLURM_JOB_GPUS'
await_state 1 COMPLETED
cat slurm-1.out
await prints COMPLETED sacct -X -n -P -o State
sacct -X -n -P -o AllocTRES | tr , '\n' | grep -v billing
