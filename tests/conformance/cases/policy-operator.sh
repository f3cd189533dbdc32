# An operator may cancel others' jobs and make reservations, and may not change nodes.
sacctmgr -i add account staff >/dev/null
sacctmgr -i add user user1 Account=staff AdminLevel=Operator >/dev/null
sacctmgr -nP show user user1 format=User,AdminLevel
as user2 sbatch -Q -H --wrap true
await as user1 scontrol create reservation ReservationName=r Users=user1 Nodes=n2 StartTime=now Duration=5
status as user1 scancel 1
await_state 1 CANCELLED
refused as user1 scontrol update NodeName=n1 State=DRAIN Reason=test
refused as user2 scontrol delete ReservationName=r
