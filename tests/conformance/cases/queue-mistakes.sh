# A filter that makes no sense is refused; one that merely matches nothing is not.
sbatch -Q -H --wrap true
refused squeue -t SLEEPY
refused squeue -j twelve
refused squeue --no-such-option
status squeue -h -n nobody
status squeue -h -A nobody
status squeue -h -u user2
