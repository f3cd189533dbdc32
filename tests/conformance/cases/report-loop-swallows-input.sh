# srun reads the script's standard input, so a loop over lines needs -i none or a redirection.
cat >a.sh <<'END'
#!/bin/bash
printf '%s\n' a b c >list
while read -r item; do srun -i none echo "none $item"; done <list
while read -r item; do srun echo "null $item" </dev/null; done <list
while read -r item; do srun sh -c "echo plain $item; cat >/dev/null"; done <list
END
sbatch -Q a.sh
await_state 1 COMPLETED
cat slurm-1.out
