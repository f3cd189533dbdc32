# A job whose input file or interpreter does not exist fails, and its node stays in service.
sbatch -Q -w n1 -i missing --wrap 'touch ran'
printf '#!/no/such/shell\ntouch ran\n' >a.sh
sbatch -Q -w n1 a.sh
await_empty
squeue -h -t all -S i -o '%i %T'
test -e ran || echo 'neither ran'
srun -w n1 echo 'n1 still works'
