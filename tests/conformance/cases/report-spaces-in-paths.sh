# Spaces and accents in folders, file names, job names and arguments come through whole.
mkdir 'my données'
cd 'my données' || exit
printf '#!/bin/sh\nsrun printf "[%%s]" "$SLURM_JOB_NAME" "${PWD##*/}" "$@"; echo\n' >'run me.sh'
sbatch -Q -o '%x result.txt' 'run me.sh' 'two words' '' 'é*'
await_state 1 COMPLETED
cat 'run me.sh result.txt'
squeue -h -t all -o '%j|%Z' | mask
