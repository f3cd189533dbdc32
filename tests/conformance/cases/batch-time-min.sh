# --time-min is kept beside the limit, and may not exceed it.
sbatch -Q -H -t 40 --time-min=10 --wrap true
scontrol show job 1 | grep -oE 'Time(Limit|Min)=[^ ]*'
refused sbatch -t 10 --time-min=40 --wrap true
