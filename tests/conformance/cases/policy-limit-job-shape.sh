# cluster: limits
# The least that a job may ask for, the most on one node, and the most in minutes each have a reason.
sacctmgr -i add qos mincpu MinTRES=cpu=3 >/dev/null
sacctmgr -i add qos minmem MinTRES=mem=2G >/dev/null
sacctmgr -i add qos mingpu MinTRES=gres/gpu=1 >/dev/null
sacctmgr -i add qos minnode MinTRES=node=2 >/dev/null
sacctmgr -i add qos nodecpu MaxTRESPerNode=cpu=1 >/dev/null
sacctmgr -i add qos nodemem MaxTRESPerNode=mem=600M >/dev/null
sacctmgr -i add qos timecpu MaxTRESMins=cpu=39 >/dev/null
sacctmgr -i add qos timemem MaxTRESMins=mem=1000 >/dev/null
sacctmgr -i add qos within MinTRES=cpu=2 MaxTRESPerNode=cpu=2 MaxTRESMins=cpu=40 >/dev/null
names=(mincpu minmem mingpu minnode nodecpu nodemem timecpu timemem within)
sacctmgr -i add account physics QOS="normal$(printf ,%s "${names[@]}")" >/dev/null
sacctmgr -i add account nodecpu MaxTRESPerNode=cpu=1 >/dev/null
sacctmgr -i add account nodemem MaxTRESPerNode=mem=600M >/dev/null
sacctmgr -i add account timecpu MaxTRESMins=cpu=39 >/dev/null
sacctmgr -i add account timemem MaxTRESMins=mem=1000 >/dev/null
sacctmgr -i add user user1 Account=physics,nodecpu,nodemem,timecpu,timemem DefaultAccount=physics >/dev/null
await as user1 sbatch -H -J held --wrap true
job=(as user1 sbatch -Q -N 1 -n 2 -t 20 --mem=1G --wrap 'sleep 100')
for name in "${names[@]}"; do "${job[@]}" -J "qos-$name" -q "$name"; done
for name in nodecpu nodemem timecpu timemem; do "${job[@]}" -J "account-$name" -A "$name"; done
await prints 12 eval "squeue -h -o %r | grep -cE 'QOS|Assoc'"
await prints qos-within squeue -h -t R -o %j
squeue -h -S j -o '%j %r'
sacctmgr -nP show qos within format=MinTRES,MaxTRESPerNode,MaxTRESMins
sacctmgr -nP show assoc user=user1 account=timecpu format=MaxTRESMins,MaxCPUMins
