# sbatch reads #PBS directives too, unless --ignore-pbs is given.
printf '%s\n' '#!/bin/sh' '#PBS -N legacy' '#PBS -l walltime=00:20:00' '#PBS -q debug' true >a.sh
sbatch -Q -H a.sh
sbatch -Q -H --ignore-pbs a.sh
sbatch -Q -H -J modern a.sh
squeue -h -S i -o '%j %l %P'
