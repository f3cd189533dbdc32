# srun and salloc wait for a dependency too, and a bare id means afterany.
sbatch -Q -H --wrap 'echo first >>log; false'
srun -d afterany:1 sh -c 'echo later >>log' &
await_reason 2 Dependency
salloc --dependency=1 sh -c 'echo later >>log' &
await_reason 3 Dependency
squeue -h -S i -j 2,3 -o '%i %E'
scontrol release 1
wait
cat log
