# sinfo -S sorts by the given fields, numbers by value.
sinfo -h -N -p batch -S -N -o %N | xargs
sinfo -h -N -p batch,gpu -S -m,N -o '%N %m'
sinfo -h -S -P -o %R | xargs
sinfo -h -e -p batch -S -c -o '%c %N'
