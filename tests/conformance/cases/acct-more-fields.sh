# History keeps who ran a job, what it was limited to and what it was constrained to.
as user1 sbatch -Q -A physics -C big -t 90 --comment='run 7' --wrap true
await prints COMPLETED sacct -a -X -n -P -o State
sacct -a -X -P -o User,UID,Group,GID,Account,QOS,Cluster,Constraints,Comment
sacct -a -X -P -o Timelimit,TimelimitRaw,ReqNodes,AllocNodes,NCPUS,ReqCPUS,Suspended
