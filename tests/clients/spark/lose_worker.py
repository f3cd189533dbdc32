"""A shuffle that waits between its stages until a worker, with its map output, is gone."""

import os
import time
from collections.abc import Iterable
from operator import add
from pathlib import Path

from pyspark import SparkContext

HERE = Path.cwd()


def to_pairs(numbers: Iterable[int]) -> list[tuple[int, int]]:
    stage = "again" if (HERE / "lost").exists() else "first"
    (HERE / f"{stage}.{os.environ['SLURMD_NODENAME']}").touch()
    return [(n % 5, n) for n in numbers]


def report(name: str, stage: str) -> None:
    nodes = sorted(path.suffix[1:] for path in HERE.glob(f"{stage}.*"))
    (HERE / name).write_text(" ".join(nodes))


with SparkContext(appName="lose a worker") as spark:
    sums = spark.parallelize(range(200_000), 8).mapPartitions(to_pairs).reduceByKey(add, 4)
    # This runs the whole map stage, and leaves its output on the workers.
    spark.runJob(sums, lambda _: [], partitions=[0])
    report("mapped", "first")
    while not (HERE / "lost").exists():
        time.sleep(0.2)
    result = [total for _, total in sorted(sums.collect())]
    report("remapped", "again")
(HERE / "result").write_text(" ".join(map(str, result)))
