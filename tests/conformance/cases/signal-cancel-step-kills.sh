# Cancelling one step kills its tasks with no warning, so a task that would exit with 0 on SIGTERM does not pass for done.
cat >job.sh <<'END'
#!/bin/bash
srun bash -c 'trap "echo got TERM; exit 0" TERM; touch ready.$SLURM_PROCID; sleep 600 & wait'
echo "srun gave $?"
END
sbatch -N 2 -e /dev/null job.sh
await test -e ready.0 -a -e ready.1
scancel 1.0
await_state 1 COMPLETED
cat slurm-1.out
await prints "0:9" sacct -nP -j 1.0 -o exitcode
sacct -nP -j 1.0 -o state | cut -d' ' -f1
