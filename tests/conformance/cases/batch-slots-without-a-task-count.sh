# Without a task count, SLURM_TASKS_PER_NODE tells mpirun how many tasks would fit.
for options in '--exclusive -w n1,n3' '--exclusive -w n3 -c 2' '--exclusive -w n3 -n 2' '-w n1 --mincpus=3' \
  '-w n1,n2' '-w n1,n2 -n 3' '-w n1,n2 -n 1'; do
  # shellcheck disable=SC2086
  sbatch -Q -o result $options --wrap 'echo "$SLURM_TASKS_PER_NODE of $SLURM_JOB_CPUS_PER_NODE"' 2>/dev/null
  await_empty
  echo "$options: $(cat result)"
done
