# scontrol top moves a job ahead of its owner's other waiting jobs.
sbatch -Q -w n1 --exclusive --wrap 'sleep 600'
await_state 1 RUNNING
for name in first second third; do sbatch -Q -w n1 --exclusive --wrap "echo $name >>order"; done
status scontrol top 4
scancel 1
await_empty
head -n 1 order
