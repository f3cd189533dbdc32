# Ray's recipe starts a head on the first node and a worker on each of the others, as steps side by side.
cat >ray.sh <<'END'
#!/bin/bash
# The directives follow a comment.
#SBATCH --job-name=ray
#SBATCH --cpus-per-task=2
#SBATCH --mem-per-cpu=1GB
#SBATCH --nodes=3
#SBATCH --tasks-per-node=1
#SBATCH --time=00:30:00
nodes=($(scontrol show hostnames "$SLURM_JOB_NODELIST"))
echo "${nodes[*]} of $SLURM_JOB_NUM_NODES, cpus=$SLURM_CPUS_PER_TASK memory=$SLURM_MEM_PER_CPU"
srun --nodes=1 --ntasks=1 -w "${nodes[0]}" printenv SLURMD_NODENAME
for node in "${nodes[@]}"; do
  srun --nodes=1 --ntasks=1 -w "$node" sh -c 'echo "$SLURMD_NODENAME $SLURM_NTASKS" >>joined; exec sleep 600' &
done
until [ "$(cat joined | wc -l)" = 3 ]; do sleep 0.1; done
END
sbatch -e /dev/null ray.sh
await_state 1 COMPLETED
cat slurm-1.out
sort joined
sbatch -p gpu --nodes=1 --tasks-per-node=1 --gpus-per-task=2 --wrap 'echo "$SLURM_GPUS_PER_TASK $CUDA_VISIBLE_DEVICES"'
await_state 2 COMPLETED
cat slurm-2.out
