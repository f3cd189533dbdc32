# A step's --time is its own, and is shown beside the job's.
sbatch -Q -t 60 --wrap 'srun --time=5 sh -c "touch started; exec sleep 600"'
await test -e started
squeue -s -h -o '%i %l' | grep '^1\.0'
squeue -h -o '%i %l'
status scontrol update StepId=1.0 TimeLimit=20
squeue -s -h -o '%i %l' | grep '^1\.0'
