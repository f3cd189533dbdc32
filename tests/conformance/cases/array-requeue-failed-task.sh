# A failed task can be requeued after its array has ended; it runs again alone.
sbatch -Q --array=1-3 --wrap 'echo $SLURM_ARRAY_TASK_ID >>runs; [ $SLURM_ARRAY_TASK_ID != 2 ] || [ -e fixed ]'
await_empty
states() { squeue -h -r -t all -o '%i %T' | sort | xargs; }
states
touch fixed
sleep 2 # Slurm refuses to launch a job again within the second in which it was stopped.
status scontrol requeuehold 1_2
await prints '1_1 COMPLETED 1_2 PENDING 1_3 COMPLETED' states
scontrol update JobId=1_2 StartTime=now
scontrol release 1_2
await_empty
states
sort runs | xargs
