# sacct filters by account, group, CPUs, nodes and time limit.
as user2 sbatch -Q -A physics -n 1 -t 10 --wrap true
as user2 sbatch -Q -A biology -N 2 -n 4 -t 60 --wrap true
as user1 sbatch -Q -A physics -N 3 -n 6 -t 120 --wrap true
await prints $'COMPLETED\nCOMPLETED\nCOMPLETED' sacct -a -X -n -P -o State
for filter in '-A physics' '-g user1' '--ncpus=4' '--ncpus=2-8' '--nnodes=2-3' '-k 30 -K 90' '-A physics --nnodes=3'; do
  echo "$filter: $(sacct -a -X -n -P -o JobID $filter | xargs)"
done
