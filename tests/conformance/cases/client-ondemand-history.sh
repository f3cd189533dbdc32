# Open OnDemand reads ended jobs from sacct, with a control character between fields and sizes in gigabytes.
as user1 sbatch -Q -J 'a|b' -w n1 -c 2 --mem=1536M -t 10 --wrap true
as user1 sbatch -Q -J broken -w n2 --mem=2G -t 1-0 --wrap 'exit 2'
as user1 sbatch -Q -H --wrap true
await prints $'COMPLETED\nFAILED' sacct -a -X -n -P -o State
as user1 sacct -P --delimiter $'\x1f' -n --units G --allocations \
  -o User,Group,JobId,JobName,Elapsed,ReqMem,AllocCPUS,ReqCPUS,Timelimit,State,MaxRSS,Partition,Submit,Start,End,ReqTRES \
  --state CD,F -S "$(date -d yesterday +%F)" -E "$(date -d tomorrow +%F)" -M reference | tr '\037' ';' | mask |
  sed -E 's/;00:00:[0-9]{2};/;ELAPSED;/; s/billing=[0-9]+,//'
