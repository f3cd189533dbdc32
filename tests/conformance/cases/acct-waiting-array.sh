# sacct folds an array's waiting tasks into one row, also once they are cancelled.
sbatch -Q --array=1-6%2 --wrap 'sleep 600'
rows() { sacct -X -n -P -j 1 -o JobID,State | sort; }
await prints $'1_1|RUNNING\n1_2|RUNNING\n1_[3-6%2]|PENDING' rows
rows
scancel -t PENDING 1
await sh -c 'sacct -X -n -P -j 1 -o State | grep CANCELLED'
rows
