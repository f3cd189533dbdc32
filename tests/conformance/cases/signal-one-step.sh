# A signal for JOB.STEP reaches that step and not the one beside it.
cat >listen.sh <<'END'
for signal in USR1 USR2; do trap "echo $signal >>$1.log" $signal; done
touch $1.ready
while :; do sleep 0.1; done
END
sbatch -Q -n 2 -N 1 --wrap 'srun --exact -n 1 bash listen.sh a & until [ -e a.ready ]; do sleep 0.1; done
  srun --exact -n 1 bash listen.sh b'
await test -e b.ready
status scancel -s USR1 1.1
await test -s b.log
status scancel -s USR2 1.0
await test -s a.log
grep . a.log b.log
