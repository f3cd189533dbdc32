# Array tasks share out the GPUs, and their steps know the index and name their files by it.
cat >a.sh <<'END'
#!/bin/sh
#SBATCH -p gpu --gres=gpu:1 --array=7-9
srun -o step.%A.%3a.%s sh -c 'echo $SLURM_ARRAY_TASK_ID $CUDA_VISIBLE_DEVICES; until [ -e go ]; do sleep 0.1; done'
END
sbatch -Q a.sh
await test -s step.1.007.0 -a -s step.1.008.0
cut -d ' ' -f 2 step.* | sort | xargs
squeue -h -r -o '%i %T' | sort
squeue -s -h -o %i | sort
touch go
await_empty
grep -o '^[0-9]*' step.*
