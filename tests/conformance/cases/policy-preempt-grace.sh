# A preempted job's steps get SIGTERM, and it keeps its place for the partition's GraceTime.
scontrol update PartitionName=scavenger PreemptMode=CANCEL GraceTime=600 PriorityJobFactor=7
scontrol show partition scavenger | grep -oE '\b(GraceTime|PreemptMode|PriorityJobFactor)=\S+'
sbatch -Q -p scavenger -c 8 --wrap "trap : TERM; srun bash -c 'trap \"touch warned\" TERM; touch started; until [ -e saved ]; do sleep 0.1; done'"
await test -e started
sbatch -Q -w n3 -c 8 --wrap true
await test -e warned
squeue -h -S i -o '%i %T'
scontrol show job 1 | grep -oE '\bPreemptTime=\S+' | mask
touch saved
await_state 2 COMPLETED
