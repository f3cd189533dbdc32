# Options that were given show in the job's environment.
cat >a.sh <<'END'
#!/bin/bash
for name in SLURM_{JOB_ACCOUNT,JOB_QOS,JOB_GID,JOB_DEPENDENCY,NTASKS_PER_NODE,MEM_PER_CPU,DISTRIBUTION} \
  SLURM_{GPUS_PER_NODE,GPUS_ON_NODE,JOB_GPUS,EXPORT_ENV,GTIDS} ENVIRONMENT; do
  echo "$name=${!name-unset}"
done
END
sbatch -Q -H --wrap true
as user1 sbatch -Q -p gpu -A physics --qos=normal -d afterany:1 --ntasks-per-node=2 --mem-per-cpu=1G -m cyclic \
  --gpus-per-node=a100:2 --export=ALL,A=1 "$PWD/a.sh"
scancel 1
await_state 2 COMPLETED
cat "$LAB/home/user1/slurm-2.out"
