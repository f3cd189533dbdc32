# Sorting by size and time is by value, not by text; the default order is partition, then state.
sbatch -Q -H -n 10 -t 2:00:00 --mem=900 --wrap true
sbatch -Q -H -n 2 -t 1-0 --mem=2G --wrap true
sbatch -Q -H -n 9 -t 9 --mem=1000 --wrap true
for key in C -C l m; do echo "$key: $(squeue -h -S $key -o %i | xargs)"; done
SQUEUE_SORT=-l squeue -h -o %i | xargs
scancel 1 2
sbatch -Q -H -p gpu --wrap true
sbatch -Q -p debug --wrap 'sleep 600'
sbatch -Q --wrap 'sleep 600'
await prints $'R\nR' squeue -h -t R -o %t
squeue -h -o '%P %t'
