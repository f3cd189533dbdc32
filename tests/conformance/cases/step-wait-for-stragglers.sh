# srun --wait ends the remaining tasks that many seconds after the first has exited.
srun -n 2 --wait=1 sh -c '[ $SLURM_PROCID = 0 ] || { sleep 600; echo survived; }' || echo failed
await_empty
srun -n 2 --wait=60 echo 'in time'
