# %F is a task's array and %K its index; a job outside any array has its own id and N/A.
sbatch -Q -H --array=3,5-7,20%2 --wrap true
sbatch -Q -H --wrap true
squeue -h -S i -o '%i|%F|%K'
squeue -h -r -j 1 -O 'JobArrayID:|,ArrayJobID:|,ArrayTaskID:' | sort -V
squeue -h -j 1_6 -o %i
squeue -h -r -j 1_3,1_20 -o %i | sort -V
