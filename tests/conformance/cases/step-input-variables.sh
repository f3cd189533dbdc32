# SLURM_* variables stand in for srun's options, and the command line wins.
SLURM_NTASKS=3 srun printenv SLURM_PROCID | sort | xargs
SLURM_NTASKS=3 srun -n 2 printenv SLURM_PROCID | sort | xargs
SLURM_PARTITION=gpu SLURM_TIMELIMIT=7 SLURM_JOB_NAME=named SLURM_LABELIO=1 srun squeue -h -t R -o '%P %l %j'
SRUN_CPUS_PER_TASK=3 srun printenv SLURM_CPUS_ON_NODE
SLURM_STDOUTMODE=out.%t srun -n 2 printenv SLURM_PROCID
grep . out.*
SLURM_WORKING_DIR=/usr srun pwd
