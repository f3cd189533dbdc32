# scancel takes a signal by name, with or without SIG, or by number, and refuses an unknown one.
cat >a.sh <<'END'
#!/bin/bash
for signal in HUP INT USR1 TERM; do trap "echo $signal >>log" $signal; done
touch log
while :; do sleep 0.1; done
END
sbatch -Q a.sh
await test -e log
count=0
for signal in HUP SIGINT 10 term; do
  scancel --batch --signal=$signal 1
  await prints $((++count)) grep -c . log
done
xargs <log
refused scancel --signal=NOPE 1
squeue -h -o %T
