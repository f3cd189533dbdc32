# -m plane=N deals ranks out to the nodes N at a time.
cat >a.sh <<'END'
#!/bin/bash
#SBATCH -N 2 -n 8 -C small
for option in '-m plane=2' '-m plane=3 -n 6' '-m plane=1 -n 3'; do
  echo "[$option]" $(srun $option sh -c 'echo "$SLURM_PROCID:$SLURMD_NODENAME"' | sort)
done
END
sbatch -Q a.sh
await_state 1 COMPLETED
cat slurm-1.out
