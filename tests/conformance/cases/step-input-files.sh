# -i gives every task the same file as standard input, and a missing file is refused.
printf '%s\n' one two >in
srun -l -n 2 -i in cat | sort
srun -l -N 3 --input="$PWD/in" wc -l | sort
refused srun -i missing cat
