# Of the nodes that fit, a job gets the one of lowest weight.
status scontrol update NodeName=n1,n3 Weight=50
srun printenv SLURMD_NODENAME
scontrol update NodeName=n2 Weight=90
scontrol update NodeName=n3 Weight=10
srun printenv SLURMD_NODENAME
sinfo -h -N -p batch -o '%N %w'
