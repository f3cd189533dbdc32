# Open OnDemand pipes a script to sbatch with each setting as a separate word, and the cluster's name last.
echo 'from input' >in
script=$'#!/bin/sh\ncat; echo "$SLURM_JOB_NAME ${A-unset} ${B-unset} $PWD"; echo oops >&2'
A=1 B=2 sbatch -H -D "$LAB/home" --mail-user user1 --mail-type BEGIN,END -J sys/dashboard/jupyter -i "$PWD/in" \
  -o "$PWD/out" -e "$PWD/err" -p debug --priority 10 --begin 2020-01-01T00:00:00 -A root -t 00:20:00 -n 2 \
  --qos normal --export NONE --parsable -M reference <<<"$script"
squeue -h -o '%j|%P|%l|%C|%q'
scontrol release 1 -M reference
await_state 1 COMPLETED
cat out err | mask
A=1 B=2 sbatch -a 1-2 -d afterok:1 -p gpu --gpus-per-node 1 -o "$PWD/out.%a" -J second --export ALL,A,B \
  --parsable -M reference <<<"$script"
await_empty
cat out.1 out.2 | mask
