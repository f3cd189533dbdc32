# A waiting job's tasks, CPUs and memory can be changed, and it runs with the new ones.
sbatch -Q -H -n 1 --mem=100 --wrap 'echo $SLURM_JOB_NODELIST $SLURM_CPUS_ON_NODE $SLURM_MEM_PER_NODE'
status scontrol update JobId=1 NumTasks=6 NumCPUs=6 MinMemoryNode=5000
squeue -h -o '%C %m'
sbatch -Q -H -N 1 -n 2 --wrap 'echo $SLURM_JOB_NUM_NODES'
status scontrol update JobId=2 NumNodes=2-2
scontrol release 1,2
await_empty
cat slurm-1.out slurm-2.out
