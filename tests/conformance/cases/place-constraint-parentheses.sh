# Parentheses group a constraint, and a comma means the same as &.
where() { srun "$@" printenv SLURM_JOB_NODELIST | uniq; }
where -C '(big|intel)&amd'
where -N 3 -C '(small&intel)|(big&amd)'
where -N 2 -C small,intel
where -C 'big&(intel|amd)'
refused sbatch -C '(small|big' --wrap true
refused sbatch -N 2 -C '(big|intel)&amd' --wrap true
