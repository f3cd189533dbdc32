# --mem=0 takes all of the node's memory, so the next job waits beside idle CPUs.
sbatch -Q -w n1 --mem=0 --wrap 'sleep 600'
await_state 1 RUNNING
sinfo -h -N -p debug -O 'AllocMem:|,CPUsState:'
sbatch -Q -w n1 --mem=1 --wrap true
await_reason 2 Resources
scancel 1
await_state 2 COMPLETED
await prints 'COMPLETED' sacct -X -n -P -j 2 -o State
sacct -X -n -P -j 1 -o AllocTRES | grep -o 'mem=[^,]*'
