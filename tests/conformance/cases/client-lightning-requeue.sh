# On SIGUSR1 PyTorch Lightning requeues its own array task from inside a step, and starts again under the same name.
cat >train <<'END'
#!/bin/bash
name=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
echo "$name restart ${SLURM_RESTART_COUNT:-0}" >>"log.$SLURM_ARRAY_TASK_ID"
[[ $SLURM_ARRAY_TASK_ID == 1 && -z $SLURM_RESTART_COUNT ]] || exit 0
trap 'scontrol requeue $name' USR1
touch ready
while :; do sleep 0.1; done
END
chmod +x train
sbatch -Q --array=1-2 --signal=SIGUSR1@90 -t 30 --wrap 'srun ./train'
await test -e ready
scancel -s USR1 1_1
# A scheduler may delay the restart by minutes; this cuts the delay to seconds.
restarted() { grep 'restart 1' log.1 || { sleep 3; scontrol update JobId=1_1 StartTime=now; false; }; }
await restarted
await_empty
cat log.1 log.2
