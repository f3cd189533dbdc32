# The named fields for tasks, GPUs, files and outcomes.
sbatch -Q -H -p gpu -n 2 -c 2 --gpus-per-task=1 --no-requeue -o out -e err -i /dev/null --wrap 'exit 3'
squeue -O 'NumTasks:|,cpus-per-task:|,tres-per-task:|,Requeue:|,BatchFlag:|,RestartCnt:|,Cluster:'
squeue -O 'StdIn:|,StdOut:|,StdErr:' | mask
scontrol release 1
await_state 1 FAILED
squeue -t all -O 'State:|,Reason:|,NodeList:|,NumNodes:'
