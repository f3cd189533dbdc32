# SQUEUE_* variables stand in for filters, and the command line wins.
as user1 sbatch -Q -H -J one -A physics --wrap true
sbatch -Q -H -J two -p gpu -L matlab --wrap true
sbatch -Q -H -J three --array=1-2 --wrap true
list() { squeue -h -o %i "$@" | sort | xargs; }
SQUEUE_USERS=user1 list
SQUEUE_USERS=user1 list -u root
SQUEUE_PARTITION=gpu list
SQUEUE_NAMES=one,three SQUEUE_ARRAY=1 list
SQUEUE_ACCOUNT=physics list
SQUEUE_STATES=RUNNING list
list -L matlab
