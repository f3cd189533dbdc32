"""Sums the numbers below 200,000 by their remainder, in a map stage and a reduce stage.

Usage: spark-submit remainders.py [FILE], where FILE gets the sums too.
"""

import os
import sys
from operator import add
from pathlib import Path

from pyspark import SparkContext

with SparkContext(appName="remainders") as spark:
    numbers = spark.parallelize(range(200_000), 8)
    sums = numbers.map(lambda n: (n % 5, n)).reduceByKey(add, 4).collect()
    nodes = numbers.mapPartitions(lambda _: [os.environ["SLURMD_NODENAME"]]).collect()

report = "".join(f"{remainder}: {total}\n" for remainder, total in sorted(sums))
print(report, end="")
print("driver:", os.environ.get("SLURMD_NODENAME", "this host"))
print("executors:", *sorted(set(nodes)))
for path in sys.argv[1:]:
    Path(path).write_text(report)
