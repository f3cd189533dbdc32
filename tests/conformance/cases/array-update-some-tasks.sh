# An update of one task or a range changes those alone; an update of the array's id changes all.
sbatch -Q -H -J sweep -t 30 --array=1-5 --wrap true
status scontrol update JobId=1_2 TimeLimit=10
status scontrol update 'JobId=1_[4-5]' Partition=debug
squeue -h -r -o '%i %l %P %j' | sort
status scontrol update JobId=1 JobName=renamed
squeue -h -r -o '%i %l %P %j' | sort
refused scontrol update JobId=1_9 TimeLimit=5
