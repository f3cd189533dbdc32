# --exclusive=user shares a node with the owner's other jobs and with nobody else's.
as user1 sbatch -Q -w n1 --exclusive=user --wrap 'sleep 600'
await_state 1 RUNNING
as user1 sbatch -Q -w n1 --wrap true
await_state 2 COMPLETED
as user2 sbatch -Q -w n1 --wrap true
sbatch -Q -W -p gpu --wrap true
squeue -h -S i -o '%i %u %T %C'
scancel 1
await_state 3 COMPLETED
