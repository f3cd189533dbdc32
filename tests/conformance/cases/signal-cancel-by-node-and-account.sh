# scancel also selects by node and account, and ids narrow a filter further.
as user1 sbatch -Q -w n1 -A physics --wrap 'sleep 600'
as user1 sbatch -Q -w 'n[2-3]' -A physics --wrap 'sleep 600'
as user1 sbatch -Q -w n1 -A biology --wrap 'sleep 600'
as user1 sbatch -Q -w n1 -A physics --wrap 'sleep 600'
await prints '' squeue -h -t PD
left() { squeue -h -t R -S i -o %i | xargs; }
scancel -w n3
left
scancel -A physics 3 4
left
scancel --account=physics
left
