# scontrol's words may be cut short, and take their object after a space or an equals sign.
sbatch -Q -H -J probe --wrap true
for words in 'show job=1' 'show jobid 1' 'show jobs' 'sho job 1' 'show node=n1' 'show nodes n2' 'show part=gpu' \
  'show PartitionName=debug'; do
  echo "$words: $(scontrol -o $words | cut -d ' ' -f 1)"
done
refused scontrol frobnicate
refused scontrol show frobs
