# -i reads standard input from one file for all tasks, or from a file for each.
echo common >in
for rank in 0 1 2; do echo "part $rank" >in.$rank; done
srun -l -n 2 -i in cat | sort
srun -l -N 3 -n 3 --input='in.%t' head -n 1 | sort
refused srun -i missing cat
