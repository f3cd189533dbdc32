# sprio lists eligible jobs, filtered and formatted as asked.
sbatch -Q -p gpu -c 4 --wrap 'sleep 600'
await_state 1 RUNNING
as user1 sbatch -Q -p gpu -c 4 --nice=5 --wrap true
as user2 sbatch -Q -p gpu -c 4 --wrap true
as user2 sbatch -Q -H --wrap true
sprio -o '%.6i %9r %.8u %.5N'
sprio -h -u user2 -o %i
sprio -h -p gpu -S -i -o %i
sprio -l | head -n 1
sprio -w -o '%.10A %.10F %.10Q'
