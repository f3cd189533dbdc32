# Taking nodes out of service needs a reason and known names; UNDRAIN brings them back.
refused scontrol update NodeName=n1 State=DRAIN
refused scontrol update NodeName=n9 State=DRAIN Reason=typo
refused scontrol update NodeName=n1 State=SLEEPY Reason=typo
status scontrol update NodeName='n[1-2]' State=drain Reason='rack move'
sbatch -Q -C small --wrap 'echo $SLURMD_NODENAME'
sinfo -h -p batch -t drain -o '%N %E'
status scontrol update NodeName=n2 State=UNDRAIN
await_state 1 COMPLETED
cat slurm-1.out
