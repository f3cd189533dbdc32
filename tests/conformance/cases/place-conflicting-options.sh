# Options that contradict each other are refused.
refused sbatch --mem=1G --mem-per-cpu=1G --wrap true
refused sbatch -p gpu --gpus=1 --mem=1G --mem-per-gpu=1G --wrap true
refused sbatch -p gpu --gpus=1 --cpus-per-gpu=1 -c 2 --wrap true
refused sbatch -w n1 -x n1 --wrap true
refused sbatch -w n1 -C big --wrap true
refused sbatch -w g1 -p batch --wrap true
refused sbatch -x 'n[1-3]' --wrap true
echo "queue: [$(squeue -h)]"
