# scontrol show step describes the running steps of a job.
sbatch -Q -N 2 -n 4 -C small --ntasks-per-node=2 --wrap 'srun -J solver -t 10 sh -c "touch started; exec sleep 600"'
await test -e started
scontrol show step 1.0 | tr ' ' '\n' | mask | sort |
  grep -E '^(StepId|UserId|StartTime|TimeLimit|State|Partition|NodeList|Nodes|CPUs|Tasks|Name)='
scontrol -o show step 1 | cut -d ' ' -f 1 | sort
status scontrol show step 1.7 | tail -n 1
