# Open OnDemand's status page adds up nodes, CPUs and GPUs from sinfo.
sbatch -Q -p gpu --gres=gpu:1 -c 2 --wrap 'sleep 600'
await_state 1 RUNNING
sinfo -aho %F/%C -M reference
sinfo -ahNO nodehost:100,gres:512,gresused:512,statelong -M reference | grep ^g1 |
  awk '{ print length, $1, $2, $3, $4 }'
sinfo -ahNO nodehost:100,gres:512,statelong -M reference | awk '{ $1 = $1 } 1' | uniq
sinfo -ho '%c %n %f' -M reference | sort
