# --mincpus asks for that many CPUs on each node, whatever the tasks need.
sbatch -Q --mincpus=6 --wrap 'echo $SLURM_JOB_NODELIST $SLURM_CPUS_ON_NODE'
sbatch -Q -N 2 -C small --mincpus=3 --wrap 'echo $SLURM_JOB_NODELIST $SLURM_JOB_CPUS_PER_NODE'
await_empty
cat slurm-1.out slurm-2.out
squeue -h -t all -S i -o '%c %C'
refused sbatch --mincpus=9 --wrap true
