# -m arbitrary puts each rank on the node that -w or SLURM_HOSTFILE lists in its place.
cat >a.sh <<'END'
#!/bin/bash
#SBATCH -N 3 --ntasks-per-node=2
unset SLURM_NTASKS_PER_NODE
srun -l -m arbitrary -n 4 -w n3,n1,n1,n2 printenv SLURMD_NODENAME | sort
printf '%s\n' n2 n3 n2 n1 n3 >hosts
SLURM_HOSTFILE=hosts srun -l -m arbitrary -n 5 printenv SLURMD_NODENAME | sort
END
sbatch -Q a.sh
await_state 1 COMPLETED
cat slurm-1.out
