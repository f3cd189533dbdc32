#!/bin/bash
set -euo pipefail
expect() { [[ $2 == "$3" ]] || { echo "$1: got '$2', expected '$3'"; exit 1; }; }

export JAVA_TOOL_OPTIONS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -Djava.io.tmpdir=$TMPDIR"
sums=$(printf '%s\n' '0: 3999900000' '1: 3999940000' '2: 3999980000' '3: 4000020000' '4: 4000060000')
# Both workers get tasks only if the driver waits for the slower one.
export SPARK_CONF_DIR=$PWD
printf '%s\n' 'spark.scheduler.minRegisteredResourcesRatio 1' 'spark.cores.max 2' \
  'spark.scheduler.maxRegisteredResourcesWaitingTime 200s' >spark-defaults.conf

# The folder that it was submitted from is gone before it starts, as if the nodes never had it.
cp -r examples laptop
job=$(cd laptop && sbatch --parsable --hold --nodelist='n[1-3]' cluster.sh)
rm -r laptop
scontrol release "$job"
expect "cluster mode" "$(rota logs --follow "$job")" "$sums"$'\ndriver: n1\nexecutors: n2 n3'
rota fetch "$job" --to home >/dev/null
expect "its results" "$(<home/remainders.txt)" "$sums"
expect "its workers" "$(rota logs "$job" --step 1 | grep -c 'Successfully registered with master')" 2

expect "client mode" "$(examples/client.sh --nodelist='n[1-3]' 2>client.log)" "$sums"$'\ndriver: this host\nexecutors: n2 n3'
for _ in {1..300}; do pgrep -u "$USER" java >left || break; sleep 0.1; done
expect "JVMs left behind" "$(<left)" ""
