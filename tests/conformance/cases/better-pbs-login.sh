# A qsub job starts in its owner's home with a login's variables, and -d and -V change that.
echo 'export FROM=profile' >"$LAB/home/user1/.profile"
printf '#!/bin/sh\necho "$(pwd) $FROM"\n' >job.pbs
as user1 env -C "$PWD" FROM=submitter qsub -z -W block=true -o plain job.pbs
as user1 env -C "$PWD" FROM=submitter qsub -z -W block=true -o moved -d . -V job.pbs
cat plain moved | mask
