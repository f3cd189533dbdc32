# Open OnDemand splits each partition's line into words, and every word must be a key with a value.
scontrol show part -o -M reference >lines
wc -l <lines
echo "words without a value: $(tr -s ' ' '\n' <lines | grep -cvE '^[A-Za-z]+=.+$')"
while read -r line; do
  tr ' ' '\n' <<<"$line" | grep -E '^(PartitionName|AllowAccounts|AllowQos|MaxNodes|MaxTime|MinNodes)=' | sort | xargs
done <lines
scontrol show part gpu -o -M reference | grep -oE ' TRES=[^ ]+' | sed -E 's/,billing=[0-9]+//'
