# -D moves the tasks, and a command with a relative path is looked for there.
mkdir work
printf '#!/bin/sh\npwd\n' >work/where
chmod +x work/where
srun -D work ./where | mask
srun --chdir="$PWD/work" sh -c 'echo made >file'
cat work/file
