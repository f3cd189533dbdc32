# Cancelling a job that never started satisfies after, afterany and afternotok, and not afterok.
sbatch -Q -H --wrap true
for kind in after afterany afternotok afterok; do sbatch -Q -J $kind -d $kind:1 --wrap true; done
scancel 1
await prints '5 DependencyNeverSatisfied' squeue -h -o '%i %r'
squeue -h -t all -S i -o '%j %T'
