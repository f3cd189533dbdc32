# The format letters for ownership, requested nodes and sharing.
as user1 sbatch -Q -H -A physics -w n1 -x 'n[2-3]' --nice=5 --comment='a note' --exclusive --wrap true
sbatch -Q -H -p gpu --gres=gpu:a100:2 --wrap true
squeue -S i -o '%i|%u|%U|%g|%G|%a|%q|%n|%x|%y|%k|%h|%O|%b|%v'
