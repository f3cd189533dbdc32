# Requeueing a job is not its end: its dependents go on waiting.
sbatch -Q --wrap 'touch started; sleep 600'
sbatch -Q -d afterany:1 --wrap true
await test -e started
scontrol requeuehold 1
await_state 1 PENDING
sbatch -Q -W --wrap true
squeue -h -j 2 -o '%T %r'
scancel 1
await_state 2 COMPLETED
squeue -h -t all -S i -o '%i %T'
