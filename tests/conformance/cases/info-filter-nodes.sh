# -n narrows every count to the named nodes.
sinfo -h -n 'n[2-3]' -p batch -o '%P %D %N %C'
sinfo -h -N -n n1,g1 -o '%N %R' | sort
status sinfo -h -N -p gpu -n n1
