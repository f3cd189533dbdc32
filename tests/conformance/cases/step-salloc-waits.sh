# salloc --immediate gives up on a full node; without it salloc waits, and fails if its job is cancelled meanwhile.
sbatch -Q -w n1 --exclusive --wrap 'sleep 600'
await_state 1 RUNNING
refused salloc --immediate=1 -w n1 touch ran
salloc -J doomed -w n1 touch ran &
await prints PENDING squeue -h -n doomed -o %T
scancel -n doomed
wait $!
echo "exit $?"
salloc -J patient -w n1 echo granted &
await prints PENDING squeue -h -n patient -o %T
scancel 1
wait $!
ls -I 'slurm-*'
