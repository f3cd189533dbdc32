# hold and release take several ids, or a job name.
for name in a a b c; do sbatch -Q -J $name --begin=now+1day --wrap true; done
held() { squeue -h -S i -o '%i %r' | sed -n 's/ JobHeld.*//p' | xargs; }
status scontrol hold jobname=a
held
status scontrol hold 3 4
held
status scontrol release 1,4
held
status scontrol release jobname=b
held
refused scontrol hold 99
