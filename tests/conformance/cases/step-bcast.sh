# srun --bcast copies the program to the node and runs the copy.
printf '#!/bin/sh\necho "$0 $1"\n' >program
chmod +x program
srun --bcast="$PWD/copy" ./program argument | mask
cmp program copy && echo 'same content'
