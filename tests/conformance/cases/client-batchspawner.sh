# JupyterHub's spawner pipes a script to sbatch, passes a few named variables, and reads the state and host.
cat >script <<END
#!/bin/bash
#SBATCH --output=$LAB/home/user1/jupyterhub_slurmspawner_%j.log
#SBATCH --job-name=spawner-jupyterhub
#SBATCH --chdir=$LAB/home/user1
#SBATCH --export=PATH,SLURM_CONF,JUPYTERHUB_API_TOKEN,JUPYTERHUB_USER
#SBATCH --get-user-env=L
#SBATCH --partition=gpu
#SBATCH --time=1:00:00
#SBATCH --gres=gpu:1
#SBATCH --mem=1G
#SBATCH --cpus-per-task=1
set -euo pipefail
srun sh -c 'echo "\$JUPYTERHUB_USER \$JUPYTERHUB_API_TOKEN \${HUB_ONLY-unset} \$PWD"; exec sleep 600'
END
export JUPYTERHUB_API_TOKEN=token JUPYTERHUB_USER=user1 HUB_ONLY=private
as user1 sbatch --parsable -H <script
as user1 squeue -h -j 1 -o '%T %B'
as user1 scontrol release 1
log=$LAB/home/user1/jupyterhub_slurmspawner_1.log
await grep token "$log"
grep token "$log" | mask
as user1 squeue -h -j 1 -o '%T %B'
status as user1 scancel 1
await_empty
status as user1 squeue -h -j 1 -o '%T %B'
