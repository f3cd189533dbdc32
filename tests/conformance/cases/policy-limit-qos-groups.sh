# cluster: limits
# A QOS caps its running jobs in all, for each user and for each account.
sacctmgr -i add qos a GrpJobs=1 >/dev/null
sacctmgr -i add qos b MaxJobsPerUser=1 >/dev/null
sacctmgr -i add qos c MaxJobsPerAccount=1 >/dev/null
sacctmgr -i add qos d GrpTRES=cpu=1 >/dev/null
sacctmgr -i add qos e MaxTRESPerUser=cpu=1 >/dev/null
sacctmgr -i add qos f MaxTRESPerAccount=cpu=1 >/dev/null
sacctmgr -i add account physics >/dev/null
sacctmgr -i add user user1 Account=physics QOS=normal,a,b,c,d,e,f >/dev/null
await as user1 sbatch -H --wrap true
for qos in {a..f} {a..f}; do as user1 sbatch -Q -q "$qos" --wrap 'sleep 600'; done
await prints 6 eval 'squeue -h -t PD -o %r | grep -cE "Max|Grp"'
squeue -h -t PD -o '%q %r' | sort
