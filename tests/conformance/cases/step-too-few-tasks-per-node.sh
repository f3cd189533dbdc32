# An --ntasks-per-node that leaves no room for -n is refused for a job, and ignored for a step.
refused sbatch -N 2 -n 3 --ntasks-per-node=1 --wrap true
for nodes in '-N 2' ''; do
  salloc -Q -N 2 --ntasks-per-node=2 srun $nodes -n 3 --ntasks-per-node=1 printenv SLURM_PROCID | sort | xargs
done
