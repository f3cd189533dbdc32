# --propagate names the resource limits that a job or a step inherits.
printf '%s\n' '#!/bin/bash' '[[ $(ulimit -Sn) == 321 ]] && echo -n "files "' \
  '[[ $(ulimit -Ss) == 4000 ]] && echo -n "stack "' 'echo inherited' >a.sh
ulimit -Sn 321 -Ss 4000
for limits in NONE STACK NOFILE,STACK; do sbatch -Q --propagate=$limits a.sh; done
await_empty
cat slurm-[1-3].out
srun --propagate=NOFILE bash a.sh
srun bash a.sh
