# cluster: limits
# A reservation's nodes may be chosen by feature, count or partition, and its users by who is kept out.
sacctmgr -i add account physics >/dev/null
sacctmgr -i add user user1,user2 Account=physics >/dev/null
await as user2 sbatch -H --wrap true
new() { scontrol create reservation "ReservationName=$1" "StartTime=now+$2days" Duration=60 "${@:3}"; }
new feature 1 Users=user1 NodeCnt=1 Features=big
new tres 2 Users=user1 TRES=node=3
new partition 3 Users=user1 Nodes=ALL PartitionName=batch Flags=PART_NODES
new all 4 Users=root Nodes=ALL Flags=MAINT,IGNORE_JOBS
new others 5 Users=-user1 Nodes=n1
refused new clash 5 Users=user1 Nodes=n1
new overlap 5 Users=user1 Nodes=n1 Flags=OVERLAP
refused new unknown 6 Accounts=nowhere Nodes=n1
scontrol update ReservationName=feature Duration+=30
scontrol update ReservationName=tres Duration-=15
scontrol -o show reservation | grep -oE '\b(ReservationName|Duration|Nodes|Features|PartitionName|Flags|Users)=\S*' | paste - - - - - - -
refused as user1 sbatch --reservation=others -t 1 --wrap true
as user2 sbatch -Q --reservation=others -t 1 --wrap true && echo accepted
