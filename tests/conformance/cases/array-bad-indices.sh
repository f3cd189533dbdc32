# A malformed index list is refused and leaves nothing in the queue.
for indices in 5-1 a-b 1-3:0 -1 1.5 0-99999999999; do
  echo "$indices: $(refused sbatch --array="$indices" --wrap true)"
done
echo "queue: [$(squeue -h)]"
