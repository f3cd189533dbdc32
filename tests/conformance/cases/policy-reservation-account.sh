# cluster: limits
# A reservation of so many nodes for an account admits only that account's jobs.
sacctmgr -i add account physics,biology >/dev/null
sacctmgr -i add user user1 Account=physics,biology >/dev/null
await as user1 sbatch -H -A biology --wrap true
scontrol create reservation ReservationName=beam Accounts=physics NodeCnt=2 PartitionName=batch StartTime=now Duration=1:00:00
scontrol show res beam | grep -oE '\b(NodeCnt|PartitionName|Users|Accounts)=\S+'
refused as user1 sbatch -A biology --reservation=beam -t 5 --wrap true
status as user1 sbatch -Q -W -A physics --reservation=beam -N 2 -t 5 --wrap true
