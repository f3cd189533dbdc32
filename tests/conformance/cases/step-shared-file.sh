# A file for all tasks lies where srun runs and holds whole lines; one for each task follows --chdir.
mkdir work
srun -D work -N 3 -o joint.out seq 20000
srun -D work -n 2 -o 'task%t.out' true
find . -type f | sort
sort -n joint.out | uniq -c | awk '{ print $1 }' | uniq -c | xargs
srun -n 2 -o 1 sh -c 'echo "only $SLURM_PROCID"'
srun -n 2 -o 2 echo 'no such rank'
cat 2
