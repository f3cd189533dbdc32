# Steps side by side get different GPUs; a step gets all of the job's by default, and none with --gres=none.
cat >a.sh <<'END'
#!/bin/bash
#SBATCH -p gpu -n 2 --gres=gpu:2
for i in 1 2; do
  srun --exact -n 1 --gres=gpu:1 sh -c "echo \$SLURM_STEP_GPUS >gpu.$i; until [ -s gpu.1 -a -s gpu.2 ]; do sleep 0.1; done" &
done
wait
sort gpu.* | xargs
srun -n 1 printenv CUDA_VISIBLE_DEVICES
srun -n 1 --gres=none sh -c 'echo ${SLURM_STEP_GPUS-none}'
srun -n 1 --gres=gpu:3 true || echo 'more than the job has'
END
sbatch -Q -e /dev/null a.sh
await_state 1 COMPLETED
cat slurm-1.out
