# SLURM_HOSTFILE alone names each rank's node, and a node list is cut to the number of tasks.
printf '%s\n' n2 n1 n2 >hosts
SLURM_HOSTFILE=hosts srun -l printenv SLURMD_NODENAME | sort
srun -w n1,n2 -n 1 printenv SLURM_STEP_NUM_NODES
