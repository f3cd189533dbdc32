# --ntasks-per-gpu works out the tasks from the GPUs, or the GPUs from the tasks, and binds each task to one.
show='echo "$CUDA_VISIBLE_DEVICES:" $(srun printenv CUDA_VISIBLE_DEVICES | sort)'
sbatch -Q -p gpu --gpus=2 --ntasks-per-gpu=2 --wrap "$show"
sbatch -Q -p gpu -n 4 --ntasks-per-gpu=2 --wrap "$show"
await_empty
cat slurm-1.out slurm-2.out
refused sbatch -p gpu -n 3 --ntasks-per-gpu=1 --wrap true
