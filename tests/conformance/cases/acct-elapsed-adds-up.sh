# Elapsed is End less Start, and CPUTime is Elapsed times the CPUs.
sbatch -Q -n 3 --wrap 'sleep 2'
await prints COMPLETED sacct -X -n -P -o State
IFS='|' read -r start end elapsed cpu text < <(SLURM_TIME_FORMAT=%s sacct -X -n -P -o Start,End,ElapsedRaw,CPUTimeRAW,Elapsed)
echo "at least the sleep: $((elapsed >= 2))"
echo "end less start: $((elapsed == end - start))"
echo "times the CPUs: $((cpu == 3 * elapsed))"
[[ $text == $(date -d "@$elapsed" +%T) ]] && echo 'the same as text'
