# A step's output file is emptied unless --open-mode=append is given, and -l labels lines in files too.
srun -o out echo one
srun -o out echo two
srun -o out --open-mode=append -l echo three
cat out
srun -o none sh -c 'echo dropped'
srun -e err sh -c 'echo shown; echo kept >&2'
cat err
