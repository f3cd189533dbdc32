# --test-only tells by its status whether a job would be accepted, and submits nothing.
status sbatch --test-only -n 4 --wrap 'touch ran'
status srun --test-only touch ran
refused sbatch --test-only -c 9 --wrap true
refused sbatch --test-only -p nowhere --wrap true
echo "queue: [$(squeue -h -t all)]"
ls
