# A hidden partition and its jobs are listed for ordinary users only with --all.
scontrol update PartitionName=debug Hidden=YES
as user1 sbatch -Q -H -p debug --wrap true
as user1 sinfo -h -o %R | xargs
as user1 sinfo -h -a -o %R | xargs
echo "[$(as user2 squeue -h -o %i)] [$(as user2 squeue -h --all -o %i)]"
