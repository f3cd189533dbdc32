# In a partition with PreemptMode=CANCEL, a job that gives way ends as PREEMPTED.
scontrol update PartitionName=scavenger PreemptMode=CANCEL
sbatch -Q -p scavenger -c 8 --wrap 'touch started; exec sleep 600'
await test -e started
sbatch -Q -w n3 -c 8 --wrap true
await_state 2 COMPLETED
await_state 1 PREEMPTED
await prints PREEMPTED sacct -nXP -j 1 -o State
squeue -h -t all -S i -O JobID:2,State:10,PreemptTime:19 | mask
