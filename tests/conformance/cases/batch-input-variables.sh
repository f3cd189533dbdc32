# SBATCH_* variables stand in for options.
SBATCH_PARTITION=gpu SBATCH_TIMELIMIT=15 SBATCH_ACCOUNT=physics SBATCH_GRES=gpu:1 SBATCH_CONSTRAINT=amd \
  SBATCH_MEM_PER_NODE=300 SBATCH_JOB_NAME=named as user1 sbatch -Q -H --wrap true
squeue -h -o '%P %l %a %b %f %m %j'
SBATCH_ARRAY_INX=4-5 SBATCH_OUTPUT=out.%a SBATCH_ERROR=err.%a SBATCH_EXPORT=NONE SBATCH_EXCLUSIVE=exclusive SBATCH_WAIT=1 \
  KEPT=yes sbatch -Q -C small --wrap 'echo "${KEPT-unset} $SLURM_CPUS_ON_NODE"; echo error >&2'
grep . out.* err.*
