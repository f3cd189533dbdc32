#!/bin/sh
# Six tasks, wherever there is room for them.
#SBATCH --job-name=hello
#SBATCH --ntasks=6
#SBATCH --mem-per-cpu=100M
#SBATCH --time=5
#SBATCH --output=hello.out

echo "job $SLURM_JOB_ID has $SLURM_NTASKS tasks on $SLURM_JOB_NODELIST"
# shellcheck disable=SC2016 # Each task expands its own variables.
srun sh -c 'echo "hello from task $SLURM_PROCID on $SLURMD_NODENAME"' | sort
