#!/bin/bash
#SBATCH --nodes=3 --ntasks-per-node=1 --cpus-per-task=1 --mem=2G --time=10
#SBATCH --spot=workers --no-kill --output=job.out
# The master and the driver on the steady node, and a worker on each spot node.
set -euo pipefail
export SPARK_LOCAL_IP=127.0.0.1 SPARK_DAEMON_MEMORY=256m PYSPARK_PYTHON=python
export JAVA_TOOL_OPTIONS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -Djava.io.tmpdir=$TMPDIR"
export SPARK_MASTER_OPTS=-Dspark.master.rest.enabled=false
master=spark://127.0.0.1:7077

spark-class org.apache.spark.deploy.master.Master --host 127.0.0.1 --port 7077 >master.log 2>&1 &
until grep -qs ALIVE master.log; do sleep 0.5; done
# shellcheck disable=SC2016  # Each worker expands its own variables.
srun -N2 -n2 --exclude "$SLURMD_NODENAME" -o worker-%n.log bash -c '
  SPARK_LOCAL_DIRS=$TMPDIR/$SLURMD_NODENAME exec spark-class org.apache.spark.deploy.worker.Worker \
    --cores 1 --memory 1G --work-dir "$TMPDIR/$SLURMD_NODENAME" "$0"' "$master" &

spark-submit --master "$master" --driver-memory 512m --executor-memory 512m \
  --conf spark.ui.enabled=false --conf spark.scheduler.minRegisteredResourcesRatio=1 \
  --conf spark.scheduler.maxRegisteredResourcesWaitingTime=300s --conf spark.shuffle.io.retryWait=1s \
  --total-executor-cores 2 lose_worker.py 2>driver.log
