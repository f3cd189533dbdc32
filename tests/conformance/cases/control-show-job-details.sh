# scontrol -d show job tells which CPUs, memory and GPUs a job holds on each node.
sbatch -Q -p gpu -c 4 --mem=1G --gres=gpu:2 --wrap 'sleep 600'
await_state 1 RUNNING
scontrol -d show job 1 | grep -oE 'Nodes=[^ ]* CPU_IDs=.*'
scontrol show job 1 | grep -o 'TresPerNode=[^ ]*'
scontrol -d show node g1 | grep -o 'GresUsed=[^ ]*'
