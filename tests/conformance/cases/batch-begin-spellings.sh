# --begin takes dates, times of day and offsets with units.
for when in 2035-06-01 2035-06-01T14:30 2035-06-01T14:30:15 06/01/35; do sbatch -Q --begin=$when --wrap true; done
squeue -h -S i -o %S
for when in noon teatime midnight 16:45 4:45pm; do
  squeue -h -j "$(sbatch --parsable --begin=$when --wrap true)" -o %S | cut -d T -f 2
done
for when in now+90minutes now+2days now+1week now+7200; do
  start=$(squeue -h -j "$(sbatch --parsable --begin=$when --wrap true)" -o %S)
  tens=$((($(date -d "$start" +%s) - $(date +%s) + 300) / 600))
  echo "$when: ${tens}0 minutes"
done
refused sbatch --begin=someday --wrap true
