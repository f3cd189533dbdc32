# Without arguments scontrol reads commands from standard input, one on each line.
sbatch -Q -H --wrap true
sbatch -Q -H --wrap true
printf '%s\n' 'update JobId=1 JobName=first' 'update JobId=2 Comment=second' quit | scontrol >/dev/null
squeue -h -S i -o '%j|%k'
