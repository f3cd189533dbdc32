# ArrayTaskThrottle widens a running array, and 0 lifts the limit.
sbatch -Q --array=1-6%1 --wrap 'sleep 600'
running() { squeue -h -t R -o %K | sort | xargs; }
await prints 1 running
status scontrol update JobId=1 ArrayTaskThrottle=3
await prints '1 2 3' running
squeue -h -t PD -o %i
scontrol update JobId=1 ArrayTaskThrottle=0
await prints '1 2 3 4 5 6' running
running
