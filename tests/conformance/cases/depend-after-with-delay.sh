# after:ID+MINUTES keeps a job waiting although the other has started.
sbatch -Q --wrap 'sleep 600'
await_state 1 RUNNING
sbatch -Q -d after:1+10 --wrap true
sbatch -Q -d after:1 --wrap true
await_state 3 COMPLETED
await_reason 2 Dependency
squeue -h -j 2 -o '%T %E'
