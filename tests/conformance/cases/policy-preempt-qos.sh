# cluster: qos
# A QOS preempts those that it lists, each in that one's own mode.
sacctmgr -i add qos again PreemptMode=requeue >/dev/null
sacctmgr -i add qos once PreemptMode=cancel >/dev/null
sacctmgr -i add qos high Priority=10 Preempt=again,once >/dev/null
sacctmgr -i add account physics >/dev/null
sacctmgr -i add user user1 Account=physics QOS=normal,again,once,high >/dev/null
await as user1 sbatch -J again -q again -c 2 --wrap 'sleep 600'
as user1 sbatch -Q -J once -q once -c 2 --wrap 'sleep 600'
await prints $'RUNNING\nRUNNING' squeue -h -o %T
as user1 sbatch -Q -J high -q high -c 4 --wrap 'sleep 600'
await prints RUNNING squeue -h -n high -o %T
squeue -h -t all -S j -O Name:7,State:11,RestartCnt:1
sacctmgr -nP show qos again,high,once format=Name,Preempt,PreemptMode | sort
