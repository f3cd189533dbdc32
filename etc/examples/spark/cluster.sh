#!/bin/bash
# Spark in cluster mode: the driver runs on the job's first node, and you can log out.
# From this folder:
#
#   sbatch cluster.sh
#   rota logs --follow JOB      # what the driver prints; --stderr for Spark's own log
#   rota fetch JOB              # brings remainders.txt home
#
#SBATCH --job-name=spark --nodes=3 --mem=1G --time=10
#SBATCH --stage-in=with-spark --stage-in=remainders.py --stage-out=remainders.txt
#SBATCH --output=spark-%j.out --error=spark-%j.err
set -euo pipefail
"$ROTA_STAGE/with-spark" --driver-memory 512m "$ROTA_STAGE/remainders.py" "$ROTA_STAGE/remainders.txt"
