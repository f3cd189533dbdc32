# Steps share out a job's memory: with CPUs to spare, one waits while others hold all of it.
cat >a.sh <<'END'
#!/bin/bash
#SBATCH -N 1 -n 4 --mem=1000M
for i in 1 2; do
  srun --exact -n 1 --mem=500M sh -c "touch started.$i; until [ -e go ]; do sleep 0.1; done" &
done
until [ -e started.1 ] && [ -e started.2 ]; do sleep 0.1; done
srun --exact -n 1 --mem=100M --immediate=1 true || echo 'no memory left'
srun --overlap -n 1 --mem=100M echo 'but --overlap shares it'
touch go
wait
srun -n 1 --mem=2G true || echo 'more than the job has'
END
sbatch -Q -e /dev/null a.sh
await_state 1 COMPLETED
cat slurm-1.out
