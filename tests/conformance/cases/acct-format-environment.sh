# SACCT_FORMAT sets the columns, -o wins over it, and -b is the brief form.
sbatch -Q -J probe --wrap 'exit 4'
await prints $'FAILED\nFAILED' sacct -n -P -o State
export SACCT_FORMAT=jobid,jobname%12,exitcode
sacct
sacct -P -o State
unset SACCT_FORMAT
sacct -b
sacct -X -P --delimiter=', ' -o JobID -o JobName,State
refused sacct -o Colour
