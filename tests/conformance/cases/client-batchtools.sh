# R's batchtools reads the id as the fourth word, and lists waiting and running array tasks one by one.
cat >job.sh <<'END'
#!/bin/bash
#SBATCH --job-name=job1a2b
#SBATCH --output=job1a2b.log_%a
#SBATCH --error=job1a2b.log_%a
#SBATCH --time=10
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=2
#SBATCH --mem-per-cpu=100
#SBATCH --partition=debug
#SBATCH --array=1-4
echo "chunk $SLURM_ARRAY_TASK_ID"
exec sleep 600
END
list() { as user1 squeue --user=user1 --states="$1" --noheader --format=%i -r | sort | xargs; }
as user1 sbatch "$PWD/job.sh" | cut -d ' ' -f 4
as user2 sbatch -Q -H --wrap true
await test -s "$LAB/home/user1/job1a2b.log_1" -a -s "$LAB/home/user1/job1a2b.log_2"
cat "$LAB"/home/user1/job1a2b.log_*
echo "queued $(list PD), running $(list R,S,CG)"
status as user1 scancel 1_4 1_1
await prints '1_2 1_3' list R,S,CG
echo "queued [$(list PD)], running $(list R,S,CG)"
