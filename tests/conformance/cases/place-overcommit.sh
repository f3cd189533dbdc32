# --overcommit runs more tasks than there are CPUs, and is charged one CPU on each node.
sbatch -Q -N 1 -w n1 -n 10 --overcommit --wrap 'echo $SLURM_NTASKS $SLURM_CPUS_ON_NODE; srun printenv SLURM_PROCID | wc -l'
sbatch -Q -w n2 -n 2 --wrap 'srun -O -n 6 printenv SLURM_PROCID | wc -l'
await_empty
cat slurm-1.out slurm-2.out
squeue -h -t all -S i -o '%i %C'
