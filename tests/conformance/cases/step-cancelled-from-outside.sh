# Cancelling the job of a running srun sends its tasks SIGTERM and ends srun with that signal's status.
srun -N 2 sh -c 'touch ready.$SLURM_PROCID; exec sleep 600' &
await test -e ready.0 -a -e ready.1
scancel 1
wait $!
echo "exit $?"
await_state 1 CANCELLED
