# A count in a constraint asks for at least that many nodes with the feature.
srun -N 3 -C '[small*2&big*1]' printenv SLURM_JOB_NODELIST | uniq
srun -N 2 -x n1 -C '[small*1&big*1]' printenv SLURM_JOB_NODELIST | uniq
srun -N 2 -C 'small*2' printenv SLURM_JOB_NODELIST | uniq
refused sbatch -N 3 -C '[small*1&big*2]' --wrap true
