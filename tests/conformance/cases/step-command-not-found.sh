# A command that is missing or cannot be run fails the step with the error's number, and the job goes on.
echo true >plain
salloc -Q bash -c 'for command in no-such-command ./plain true; do srun $command; echo "$command $?"; done'
