# A step's tasks learn the address of srun's host, which scripts use as MASTER_ADDR. A batch script has none.
show='echo "[$SLURM_LAUNCH_NODE_IPADDR] [$SLURM_SRUN_COMM_HOST]"'
srun -N 2 sh -c "$show"
sbatch --wait -N 2 --wrap "$show; srun --export=NONE /bin/sh -c '$show'"
cat slurm-2.out
