# scancel -i asks about each job and cancels those answered with yes.
for name in a b c; do sbatch -Q -H -J $name --wrap true; done
echo n | scancel -i 1 >/dev/null
echo y | scancel -i 2 >/dev/null
squeue -h -S i -o '%i %j'
