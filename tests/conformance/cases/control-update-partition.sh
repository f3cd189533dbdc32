# An admin can change a partition's nodes and times, and make it the default.
status scontrol update PartitionName=debug Nodes='n[2-3]' MaxTime=2:00:00 DefaultTime=15 Default=YES
sinfo -h -p batch,debug -o '%P %l %L %N'
sbatch -Q -C big --wrap 'squeue -h -o "%P %l %N"'
await_state 1 COMPLETED
cat slurm-1.out
refused scontrol update PartitionName=debug Nodes=n9
refused scontrol update PartitionName=nowhere MaxTime=5
