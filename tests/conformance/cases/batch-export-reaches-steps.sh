# A job's steps follow its --export, unless srun is given its own.
cat >a.sh <<'END'
#!/bin/sh
export LATER=set
show='echo "${A-unset} ${B-unset} ${LATER-unset}"'
srun /bin/sh -c "$show"
srun --export=ALL /bin/sh -c "$show"
END
A=a B=b sbatch -Q --export=A a.sh
A=a B=b sbatch -Q --export='ALL,B="x,y"' a.sh
await_empty
cat slurm-1.out slurm-2.out
