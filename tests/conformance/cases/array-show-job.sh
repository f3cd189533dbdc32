# scontrol shows a waiting array as one record, and a started task with its own index and file.
words() { scontrol show job "$1" | tr ' ' '\n' | grep -E "^($2)=" | sort | mask | xargs; }
sbatch -Q -H --array=1-4%2 -o 'out.%A.%a' --wrap 'sleep 600'
words 1 'ArrayJobId|ArrayTaskId|ArrayTaskThrottle|JobState'
scontrol release 1
await_state 1_2 RUNNING
words 1_2 'ArrayJobId|ArrayTaskId|JobState|StdOut'
scontrol -o show job 1 | grep -o 'ArrayTaskId=[^ ]*' | sort
