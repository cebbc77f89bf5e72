"""A Spark cluster of real executor processes, on this machine's loopback address alone."""

import os
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pyspark
from pyspark.sql import SparkSession

LOOPBACK = "127.0.0.1"


@contextmanager
def local_cluster(workers, java_options=""):
    """A session with one executor of one core for each worker."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        # Workers write under SPARK_HOME, so they get a home of their own.
        for name in ("bin", "jars", "python"):
            Path(folder, name).symlink_to(Path(pyspark.__path__[0], name))
        Path(folder, "RELEASE").touch()
        environment = {
            "SPARK_HOME": folder,
            "SPARK_SCALA_VERSION": "2.13",
            "SPARK_LOCAL_IP": LOOPBACK,
            "SPARK_LOCAL_HOSTNAME": LOOPBACK,
            "PYSPARK_PYTHON": sys.executable,
        }
        settings = {
            "spark.master": f"local-cluster[{workers},1,1024]",
            "spark.driver.host": LOOPBACK,
            "spark.driver.bindAddress": LOOPBACK,
            "spark.driver.extraJavaOptions": java_options,
            "spark.executor.extraJavaOptions": java_options,
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.log.level": "ERROR",
            "spark.sql.shuffle.partitions": "4",
            "spark.sql.warehouse.dir": f"{folder}/warehouse",
            "spark.task.maxFailures": "1",
        }
        with mock.patch.dict(os.environ, environment):
            spark = SparkSession.builder.config(map=settings).getOrCreate()
            try:
                _await_executors(spark, workers)
                yield spark
            finally:
                _stop(spark)


def _await_executors(spark, count):
    deadline = time.monotonic() + 120
    while len(spark.sparkContext._jsc.sc().statusTracker().getExecutorInfos()) < count + 1:  # and the driver
        if time.monotonic() > deadline:
            raise TimeoutError("The executors did not start.")
        time.sleep(0.1)


def _stop(spark):
    """The JVM too, since it holds this cluster's environment."""
    gateway = spark.sparkContext._gateway
    spark.stop()
    gateway.shutdown()
    gateway.proc.stdin.close()
    gateway.proc.wait(60)
    pyspark.SparkContext._gateway = pyspark.SparkContext._jvm = None
