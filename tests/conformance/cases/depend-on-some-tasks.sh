# A dependency can name several tasks of an array in brackets, and waits for those alone.
sbatch --hold --array=1-4 --wrap true
sbatch --dependency='afterok:1_[1-2]' --wrap true
squeue -h -j 2 -o %E
scontrol release '1_[1-2]'
await_state 2 COMPLETED
squeue -h -r -j 1 -t PENDING -o %i | sort
