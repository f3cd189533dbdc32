# Open OnDemand lists jobs with fifty named fields, each with no width and a separator as its suffix.
fields=(Account JobID BatchHost MinCpus NumCPUs MinTmpDisk NumNodes EndTime Dependency Feature ArrayJobID GroupName
  GroupID OverSubscribe Sockets JobArrayID Cores Name Threads Comment ArrayTaskID TimeLimit TimeLeft MinMemory TimeUsed
  ReqNodes NodeList Command Contiguous QOS Partition PriorityLong Reason StartTime StateCompact State UserName UserID
  Reservation SubmitTime WCKey Licenses ExcNodes CoreSpec Nice SchedNodes SCT WorkDir tres-alloc tres-per-node)
format=$(printf '%s:\x1f,' "${fields[@]}")
printf '#!/bin/sh\nsleep 600\n' >job.sh
as user1 sbatch -Q -J 'my notebook' -A physics -p gpu -w g1 -C amd -c 2 --mem=2G -t 30 --gres=gpu:1 -L matlab:1 \
  --comment='a, b' "$PWD/job.sh"
await_state 1 RUNNING
squeue --all --states=all --noconvert -O "$format" -j 1 -M reference >listing
head -n 1 listing
tail -n 1 listing | tr '\037' '\n' | head -n -1 | paste -d = <(printf '%s\n' "${fields[@]}") - | mask |
  sed -E 's/^(PriorityLong)=[0-9]+$/\1=NUMBER/; s/^(TimeLeft|TimeUsed)=[0-9]+:[0-9]{2}$/\1=M:SS/; s/,billing=[0-9]+//'
# Slurm 22.05 knows no ExcNodes, and leaves its heading empty.
sed -n 2p listing | tr '\037' '|' | cut -d '|' -f 1-42,44-
