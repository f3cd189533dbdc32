#!/bin/sh
# Ten independent runs, at most three at a time, each with its own output file.
#SBATCH --job-name=squares
#SBATCH --array=1-10%3
#SBATCH --mem=100M
#SBATCH --time=5
#SBATCH --output=squares-%a.out

echo "$SLURM_ARRAY_TASK_ID squared is $((SLURM_ARRAY_TASK_ID * SLURM_ARRAY_TASK_ID))"
