# An admin can give nodes a new feature and a comment, and jobs can then ask for the feature.
refused sbatch -C fast --wrap true
status scontrol update NodeName=n2 AvailableFeatures=small,intel,fast ActiveFeatures=small,intel,fast
status scontrol update NodeName=n2 Comment='new memory'
sinfo -h -N -p batch -o '%N %f'
scontrol show node n2 | grep -o 'Comment=.*'
srun -C fast printenv SLURMD_NODENAME
