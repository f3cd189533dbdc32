# A signal for one task reaches that task alone, and one for the array reaches every running task.
cat >a.sh <<'END'
#!/bin/bash
for signal in USR1 USR2; do trap "echo $signal >>got.$SLURM_ARRAY_TASK_ID" $signal; done
touch ready.$SLURM_ARRAY_TASK_ID
while :; do sleep 0.1; done
END
sbatch -Q --array=1-2 a.sh
await test -e ready.1 -a -e ready.2
status scancel -b -s USR1 1_1
await test -s got.1
status scancel -b -s USR2 1
await sh -c 'grep USR2 got.1 && grep USR2 got.2'
grep . got.*
