# scancel needs a job or a filter, refuses a malformed id, and is content with a job that has ended.
sbatch -Q --wrap true
await_state 1 COMPLETED
sbatch -Q -H --wrap true
sbatch -Q -H --wrap true
sbatch -Q -H --wrap true
refused scancel
refused scancel twelve
refused scancel --state=SLEEPY
status scancel 1
status scancel -n nobody
status scancel 2,4
squeue -h -t all -S i -o '%i %T'
