# srun --exclusive steps take only their own CPUs and queue for them, so a loop of them is a task farm.
cat >a.sh <<'END'
#!/bin/bash
#SBATCH -N 2 -n 4 --ntasks-per-node=2 -C small
for i in 1 2 3 4 5 6; do
  srun --exclusive -N 1 -n 1 sh -c "echo \$SLURMD_NODENAME \$SLURM_CPUS_ON_NODE >started.$i; until [ -e go ]; do sleep 0.1; done" &
done
wait
END
sbatch -Q -e /dev/null a.sh
started() { cat started.* | wc -l; }
await prints 4 started
sleep 1
sort started.*
touch go
await_state 1 COMPLETED
started
