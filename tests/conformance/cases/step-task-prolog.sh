# A task prolog can set and unset variables and print; the task epilog follows each task.
printf '%s\n' '#!/bin/sh' 'echo "export SHARD=part$SLURM_PROCID"' 'echo unset DROP' 'echo "print hello $SLURM_PROCID"' \
  'echo not for the output' >prolog
printf '%s\n' '#!/bin/sh' "echo \"after \$(cat $PWD/task.\$SLURM_PROCID)\" >$PWD/epilog.\$SLURM_PROCID" >epilog
chmod +x prolog epilog
DROP=1 srun -n 2 --task-prolog="$PWD/prolog" --task-epilog="$PWD/epilog" \
  sh -c 'echo "$SHARD ${DROP-unset}" | tee task.$SLURM_PROCID' | sort
await test -s epilog.0 -a -s epilog.1
cat epilog.0 epilog.1
