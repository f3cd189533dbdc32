# cluster: limits
# Each limit of a QOS on one job has a pending reason of its own.
sacctmgr -i add qos wall MaxWall=10 >/dev/null
sacctmgr -i add qos cpu MaxTRES=cpu=1 >/dev/null
sacctmgr -i add qos mem MaxTRES=mem=600M >/dev/null
sacctmgr -i add qos node MaxTRES=node=1 >/dev/null
sacctmgr -i add account physics >/dev/null
sacctmgr -i add user user1 Account=physics QOS=normal,wall,cpu,mem,node >/dev/null
await as user1 sbatch -H -J held --wrap true
for qos in wall cpu mem node; do as user1 sbatch -Q -J $qos -q $qos -N 2 -t 20 --mem=1G --wrap true; done
await prints 4 eval 'squeue -h -o %r | grep -c QOS'
squeue -h -S j -o '%j %r'
