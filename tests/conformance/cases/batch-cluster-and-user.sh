# With --clusters the answer names the cluster. Root may submit as another user, and nobody else may.
sbatch -H -M reference --wrap true
sbatch -H --parsable --cluster=reference --wrap true
sbatch -H --uid=user1 --wrap true
squeue -h -j 3 -o %u
refused as user2 sbatch -H --uid=user1 --wrap true
