# cluster: limits
# Each limit of an account has a pending reason of its own.
sacctmgr -i add account a GrpJobs=1 >/dev/null
sacctmgr -i add account b GrpTRES=mem=600M >/dev/null
sacctmgr -i add account c MaxWall=10 >/dev/null
sacctmgr -i add account d MaxTRES=cpu=1 >/dev/null
sacctmgr -i add user user1 Account=a,b,c,d >/dev/null
await as user1 sbatch -A d -H --wrap true
for account in a a b b; do as user1 sbatch -Q -A $account --wrap 'sleep 600'; done
as user1 sbatch -Q -A c -t 20 --wrap true
as user1 sbatch -Q -A d -c 2 --wrap true
await prints 4 eval 'squeue -h -o %r | grep -c Assoc'
squeue -h -t PD -o '%a %r' | sort
