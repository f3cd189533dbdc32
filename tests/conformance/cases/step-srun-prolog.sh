# --prolog and --epilog run once beside srun, before and after the tasks, with the command as their arguments.
printf '%s\n' '#!/bin/sh' 'echo "${0##*/} $1 $2" >>log' | tee before >after
chmod +x before after
status srun -N 2 --prolog="$PWD/before" --epilog="$PWD/after" /bin/sh -c 'echo task >>log; exit 3'
cat log
