# sstat takes a list of steps, shows the lowest numbered one for a bare id, and has nothing on a job that has ended.
sbatch -Q -N 1 -n 3 --wrap 'srun --exact -n 2 sh -c "touch a; exec sleep 600" & until [ -e a ]; do sleep 0.1; done
  srun --exact -n 1 sh -c "touch b; exec sleep 600"'
await test -e b
await prints $'1.0|2\n1.1|1' sstat -n -P -j 1.0,1.1 -o JobID,NTasks
sstat -p -j 1.1 --format=JobID,NTasks
sstat -j 1 -o JobID,NTasks
scancel 1
await_empty
echo "[$(sstat -n -P -a -j 1 -o JobID)]"
