# SLURM_TIME_FORMAT changes how every command prints a time.
sbatch -Q --begin=2035-06-01T14:30:00 --wrap true
SLURM_TIME_FORMAT='%d.%m.%Y %H:%M' squeue -h -o %S
SLURM_TIME_FORMAT=%s scontrol show job 1 | grep -o 'EligibleTime=[^ ]*'
SLURM_TIME_FORMAT=standard squeue -h -o %S
TZ=XXX-2 squeue -h -o %S
await prints PENDING sacct -X -n -P -j 1 -o State
SLURM_TIME_FORMAT=%s sacct -X -n -P -j 1 -o Eligible
