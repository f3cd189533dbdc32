# requeuehold stops a running job and keeps it, with no nodes, until it is released; only batch jobs can be requeued.
as user1 sbatch -Q -w n1 --wrap 'touch started; sleep 600'
await test -e "$LAB/home/user1/started"
refused as user2 scontrol requeuehold 1
status as user1 scontrol requeuehold 1
await_state 1 PENDING
squeue -h -o '%T [%N] priority=%Q'
await prints idle sinfo -h -p debug -o %T
scontrol show job 1 | grep -o 'Restarts=[0-9]*'
salloc --no-shell
refused scontrol requeue 2
