# An empty value, as from an unset shell variable, takes back a directive's.
printf '%s\n' '#!/bin/sh' '#SBATCH -H -C big -x n1 -d singleton -a 1-2' true >a.sh
sbatch --constraint= --exclude= --dependency= --array= a.sh
squeue -h -o '%i [%x] %E'
refused sbatch --time= a.sh
refused sbatch --mem= a.sh
