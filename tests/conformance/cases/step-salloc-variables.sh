# SALLOC_* variables stand in for salloc's options, and the command line wins.
export SALLOC_PARTITION=gpu SALLOC_TIMELIMIT=12 SALLOC_GRES=gpu:2 SALLOC_ACCOUNT=physics SALLOC_MEM_PER_NODE=700
as user1 salloc squeue -h -t R -o '%P %l %b %a %m'
as user1 salloc -t 5 --gres=gpu:1 squeue -h -t R -o '%P %l %b %a %m'
as user1 salloc srun printenv CUDA_VISIBLE_DEVICES
