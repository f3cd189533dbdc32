# --export-file gives the job the variables in a file, separated by NUL so that values may hold anything.
printf '%s\0' 'LIST=a,b c' $'LINES=one\ntwo' >variables
OUTSIDE=yes sbatch -Q --export-file=variables --wrap 'echo "$LIST|$LINES|${OUTSIDE-unset}|$SLURM_JOB_ID"'
await_state 1 COMPLETED
cat slurm-1.out
refused sbatch --export-file=missing --wrap true
