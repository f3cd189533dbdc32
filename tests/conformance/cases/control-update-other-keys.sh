# Keys are taken in any case, and a waiting job's output, mail and requeue setting can be changed.
sbatch -Q -H --wrap 'echo moved'
status scontrol update jobid=1 requeue=0 stdout="$PWD/new.out" mailuser=user1 mailtype=END
scontrol show job 1 | tr ' ' '\n' | mask | sort | grep -E '^(Requeue|StdOut|MailUser|MailType)='
status scontrol update job 1 name=spaced
squeue -h -o %j
scontrol release 1
await_state 1 COMPLETED
cat new.out
