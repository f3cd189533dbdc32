# cluster: suspend
# A job is suspended for one of a higher tier, and goes on when that has ended.
sbatch -Q -c 4 -J plain --wrap 'touch started; exec sleep 600'
await test -e started
sbatch -Q -p urgent -c 4 -J urgent --wrap 'sleep 600'
await_state 1 SUSPENDED; await_state 2 RUNNING
squeue -h -S i -o '%j %T'
scancel 2
await_state 1 RUNNING
squeue -h -j 1 -O Name:6,State:8,RestartCnt:1
