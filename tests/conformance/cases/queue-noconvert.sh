# Memory is shown in a convenient unit, or in megabytes with --noconvert.
for size in 512 1536 2G; do sbatch -Q -H --mem=$size --wrap true; done
sbatch -Q -H --mem-per-cpu=1G -n 2 --wrap true
squeue -h -S i -o %m | xargs
squeue -h -S i -o %m --noconvert | xargs
