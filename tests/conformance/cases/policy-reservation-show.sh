# Reservations as scontrol and sinfo show them, before and after a change.
scontrol create reservation Users=user1 Nodes=n2 StartTime=now Duration=30
scontrol create reservation ReservationName=fix Users=root Nodes=n1 StartTime=now Duration=60 Flags=MAINT,DAILY
await prints $'maint\nresv\nidle' sinfo -h -N -p batch -o %t
sinfo -h -N -p batch -o '%N %T'
sinfo -h -p batch -t maint -o %N
scontrol show node 'n[1-2]' | grep -oE '\bState=\S+'
sinfo -T | mask
scontrol update ReservationName=user1_1 Users+=user2 Duration=2:00:00 Nodes='n[2-3]'
scontrol show res user1_1 | mask | sed -E 's/Flags=\S*/Flags=/'
