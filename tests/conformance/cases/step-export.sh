# srun --export passes the named variables or everything, and a batch job's --export holds for its steps too.
show='echo "${A-unset} ${B-unset} ${C-unset} rank=$SLURM_PROCID"'
export A=1 B=2
srun --export=A,C=3 /bin/sh -c "$show"
srun --export=ALL,C=3 /bin/sh -c "$show"
srun --export=NONE /bin/sh -c "$show"
printf '%s\n' '#!/bin/sh' 'export C=3' "srun /bin/sh -c '$show'" "srun --export=ALL /bin/sh -c '$show'" >a.sh
sbatch -Q --export=A,PATH,SLURM_CONF a.sh
await_state 4 COMPLETED
cat slurm-4.out
