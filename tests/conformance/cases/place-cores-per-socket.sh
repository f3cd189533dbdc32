# Socket, core and thread counts narrow the choice of nodes.
srun -n 1 --cores-per-socket=8 printenv SLURMD_NODENAME
srun -n 1 -B 1:8:1 printenv SLURMD_NODENAME
srun -w n1 -n 4 --ntasks-per-core=1 --threads-per-core=1 printenv SLURM_TASKS_PER_NODE | uniq
refused sbatch --sockets-per-node=2 --wrap true
refused sbatch --threads-per-core=2 --wrap true
