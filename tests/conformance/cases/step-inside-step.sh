# A task can start a step of its own with --overlap.
cat >inner.sh <<'END'
echo "outer $SLURM_STEP_ID on $SLURMD_NODENAME"
srun --overlap -N 1 -n 1 -w n2 sh -c 'echo "inner $SLURM_STEP_ID on $SLURMD_NODENAME"'
END
sbatch -Q -N 2 -C small --wrap 'srun -N 1 -n 1 -w n1 sh inner.sh'
await_state 1 COMPLETED
cat slurm-1.out
