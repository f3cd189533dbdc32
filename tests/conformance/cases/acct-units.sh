# --units and --noconvert fix the unit of memory in sacct.
sbatch -Q --mem=1536M --wrap true
sbatch -Q -n 2 -N 1 --mem-per-cpu=1G --wrap true
await prints $'COMPLETED\nCOMPLETED' sacct -X -n -P -o State
for option in '' --units=K --units=M --units=G --noconvert; do
  echo "[$option]" $(sacct -X -n -P -o ReqMem $option)
done
