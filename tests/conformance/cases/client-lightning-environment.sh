# PyTorch Lightning takes SLURM_NTASKS as the sign of a parallel launch, and works out ranks from the task's variables.
cat >ranks <<'END'
#!/bin/sh
echo "$SLURM_JOB_NAME job=$SLURM_JOB_ID world=${SLURM_NTASKS-unset} per_node=${SLURM_NTASKS_PER_NODE-unset}" \
  "rank=$SLURM_PROCID local=$SLURM_LOCALID node=$SLURM_NODEID $SLURM_NODELIST"
END
chmod +x ranks
sbatch -Q -J train --nodes=2 --ntasks-per-node=2 -C small --wrap 'srun ./ranks | sort'
sbatch -Q -J single -w n3 ranks
await_empty
cat slurm-1.out slurm-2.out
salloc -w n1 bash -c 'echo "$SLURM_JOB_NAME ${SLURM_NTASKS-unset}"'
srun -w n1 bash -c ./ranks
