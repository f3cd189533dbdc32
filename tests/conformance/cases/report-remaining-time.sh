# A script reads its own limit and end from squeue to decide when to save its work.
cat >a.sh <<'END'
#!/bin/bash
#SBATCH -t 2-03:00:00
read -r start end limit left < <(SLURM_TIME_FORMAT=%s squeue -h -j "$SLURM_JOB_ID" -o '%S %e %l %L')
echo "$limit is $((end - start)) s"
[[ $left == 2-03:00:00 || $left == 2-02:5?:?? ]] && echo 'nearly all of it is left'
scontrol update JobId="$SLURM_JOB_ID" TimeLimit=90
read -r start end < <(SLURM_TIME_FORMAT=%s squeue -h -j "$SLURM_JOB_ID" -o '%S %e')
echo "now $((end - start)) s"
END
sbatch -Q a.sh
await_state 1 COMPLETED
cat slurm-1.out
