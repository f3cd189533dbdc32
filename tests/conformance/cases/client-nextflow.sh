# Nextflow submits a wrapper, polls two columns of every state for its user, and cancels what is left in one call.
cat >.command.run <<END
#!/bin/bash
#SBATCH -J nf-ALIGN_(sample_1)
#SBATCH -o $LAB/home/user1/.command.log
#SBATCH --no-requeue
#SBATCH --signal B:USR2@30
#SBATCH -c 2
#SBATCH -t 00:10:00
#SBATCH --mem 100M
#SBATCH -p debug
echo "\$SLURM_JOB_NAME \$SLURM_CPUS_PER_TASK \$SLURM_MEM_PER_NODE"
eval "\$1"
END
as user1 sbatch "$PWD/.command.run" true
await_state 1 COMPLETED
cat "$LAB/home/user1/.command.log"
as user1 sbatch "$PWD/.command.run" false
await_state 2 FAILED
as user1 sbatch -c 4 "$PWD/.command.run" 'sleep 600'
await_state 3 RUNNING
as user1 sbatch "$PWD/.command.run" true
as user1 sbatch -H -p batch "$PWD/.command.run" true
as user2 sbatch -H --wrap true
as user1 squeue --noheader -o '%i %t' -t all -p debug -u user1 | sort
status as user1 scancel 4 3 5
await_state 3 CANCELLED
as user1 squeue --noheader -o '%i %t' -t all -u user1 | sort
