# A job is named after its script's file, or sbatch for standard input, or wrap; srun and salloc use the command.
mkdir tools
printf '#!/bin/sh\ntrue\n' >tools/align.v2.sh
sbatch -Q tools/align.v2.sh
sbatch -Q <tools/align.v2.sh
sbatch -Q --wrap true
srun /bin/sh tools/align.v2.sh
salloc -Q /bin/true
squeue -h -t all -S i -o %j
