# A running job can be renamed and annotated, but not moved or made larger; an ended one cannot be changed.
sbatch -Q -w n1 --wrap 'sleep 600'
await_state 1 RUNNING
status scontrol update JobId=1 JobName=renamed Comment='half way'
refused scontrol update JobId=1 Partition=gpu
refused scontrol update JobId=1 MinMemoryNode=2048
refused scontrol update JobId=1 Dependency=singleton
squeue -h -o '%j|%k|%P|%N'
scancel 1
await_state 1 CANCELLED
refused scontrol update JobId=1 TimeLimit=5
refused scontrol update JobId=99 TimeLimit=5
