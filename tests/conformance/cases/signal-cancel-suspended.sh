# A suspended job frees its CPUs for another, and can be cancelled without being resumed.
sbatch -Q -w n1 -c 4 --mem=1G --wrap 'touch started; sleep 600'
await test -e started
sbatch -Q -w n1 -c 4 --mem=1G --wrap 'echo second'
await_reason 2 Resources
scontrol suspend 1
await_state 2 COMPLETED
refused scontrol suspend 2
status scancel 1
await_state 1 CANCELLED
cat slurm-2.out
