# StartTime puts a waiting job off, or lets it start now.
sbatch -Q --begin=2035-01-01 --wrap 'echo ran'
status scontrol update JobId=1 StartTime=2036-02-03T04:05:06
await_reason 1 BeginTime
scontrol show job 1 | grep -o 'EligibleTime=[^ ]*'
status scontrol update JobId=1 StartTime=now
await_state 1 COMPLETED
cat slurm-1.out
