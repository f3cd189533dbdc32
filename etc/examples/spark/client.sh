#!/bin/bash
# Spark in client mode: the driver runs here, on your terminal, and only the executors on the nodes,
# which must be able to reach this host. Arguments go to salloc:
#
#   ./client.sh --partition=debug
set -euo pipefail
here=$(dirname "$0")
# The stage gives the workers a scratch folder that goes with the job.
exec salloc --job-name=spark --nodes=3 --mem=1G --time=10 --stage-in="$here/remainders.py" "$@" \
  "$here/with-spark" --driver-memory 512m "$here/remainders.py"
