# -r starts a step that many nodes into the allocation.
cat >a.sh <<'END'
#!/bin/bash
#SBATCH -N 3
srun -N 1 -n 1 -r 2 printenv SLURMD_NODENAME
srun -N 2 -n 2 --relative=1 -l printenv SLURMD_NODENAME | sort
srun -N 1 -n 1 -r 0 printenv SLURMD_NODENAME
srun -N 1 -n 1 -r 1 -w n1 true 2>/dev/null || echo 'not with -w'
END
sbatch -Q a.sh
await_state 1 COMPLETED
cat slurm-1.out
