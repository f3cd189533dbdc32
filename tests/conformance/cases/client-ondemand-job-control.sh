# Open OnDemand holds, releases and cancels a job, and takes "Invalid job id specified" to mean that it is gone.
state() { squeue --all --states=all --noconvert -h -O 'JobArrayID:|,ArrayTaskID:|,StateCompact:|,Reason:|,' "$@" -M reference; }
as user1 sbatch --begin now+1hour --parsable -M reference <<<$'#!/bin/sh\ntrue'
as user1 sbatch -H -a 1-3 --parsable -M reference <<<$'#!/bin/sh\ntrue'
status as user1 scontrol hold 1 -M reference
state -u user1 -S i
status as user1 scontrol release 1 -M reference
await_reason 1 BeginTime
status as user1 scancel 1 -M reference
state -j 1 | cut -d '|' -f 1-3
state -j 99 2>&1 | grep -o 'Invalid job id specified'
