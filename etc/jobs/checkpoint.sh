#!/bin/bash
# Work that may outlast its time limit: on a warning it saves its place and joins the queue again.
#SBATCH --job-name=checkpoint
#SBATCH --mem=100M
#SBATCH --time=2
#SBATCH --signal=B:USR1@30
#SBATCH --output=checkpoint.out

rounds=${1:-200} round=0 saved=checkpoint.$SLURM_JOB_ID warned=
[[ -e $saved ]] && round=$(<"$saved")
trap 'warned=yes' USR1

echo "starting after round $round"
while ((round < rounds)); do
  sleep 1 # The work.
  round=$((round + 1))
  if [[ $warned ]]; then
    echo "$round" >"$saved"
    exec scontrol requeue "$SLURM_JOB_ID"
  fi
done
rm -f "$saved"
echo "finished $rounds rounds"
