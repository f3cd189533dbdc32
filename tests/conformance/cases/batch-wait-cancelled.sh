# sbatch --wait prints the id at once, and fails when the job is cancelled.
sbatch --wait --parsable --wrap 'touch started; exec sleep 600' >id &
await test -e started -a -s id
cat id
scancel 1
wait $! || echo failed
squeue -h -t all -o %T
