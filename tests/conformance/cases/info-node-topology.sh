# The format letters for a node's sockets, cores and threads.
sinfo -N -p batch -o '%N|%c|%X|%Y|%Z|%z|%m|%d|%w|%b'
sinfo -n n3 -p batch -O 'NodeList:|,Sockets:|,Cores:|,Threads:|,SocketCoreThread:'
