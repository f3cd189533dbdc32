# A node list can come from a file, for -w and -x by a path with a slash and for -F by any.
printf '%s\n' n3 n1 >some
sbatch -Q -F some --wrap 'echo $SLURM_JOB_NODELIST'
sbatch -Q -w ./some --wrap 'echo $SLURM_JOB_NODELIST'
sbatch -Q -x ./some --wrap 'echo $SLURM_JOB_NODELIST'
await_empty
cat slurm-[1-3].out
refused sbatch -F missing --wrap true
