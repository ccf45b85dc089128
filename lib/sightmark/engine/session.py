"""Starts Spark in local mode, or borrows a caller's session and hands it back unchanged."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from py4j.protocol import Py4JJavaError
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkRuntimeError
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession

from sightmark.engine.jars import ARTIFACTS, GROUP, VERSION, JarOptions, graphframes_jars
from sightmark.engine.java import check_java
from sightmark.errors import InputError
from sightmark.options import Options


class SparkOptions(Options):
    """Local mode only: `spark-submit` and the Python API bring their own session."""

    cores: int | None = None
    """The cores to use. By default, all."""
    memory: str = "3g"
    """The most that the JVM's heap may take."""
    log: bool = False
    """Show Spark's own log."""


# Spark runs one task a core, so a library's own thread pool would only fight the other tasks.
# glibc would hand each photo's buffers back to the kernel and fault them in again.
_WORKERS = {
    "spark.executorEnv.OPENBLAS_NUM_THREADS": "1",
    "spark.executorEnv.MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "spark.executorEnv.MALLOC_TRIM_THRESHOLD_": str(256 << 20),
}
# The JVM mostly plans queries, once each: its optimizing compiler would cost more than it saves.
_JAVA_OPTIONS = "-XX:+UseParallelGC -XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m"


def local_session(
    options: SparkOptions | None = None, jars: JarOptions | None = None
) -> SparkSession:
    """A session on this machine that listens on loopback only."""
    options = options or SparkOptions()
    check_java()
    class_path = os.pathsep.join(map(str, graphframes_jars(jars or JarOptions())))
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    os.environ["PYSPARK_PYTHON"] = sys.executable
    properties = {
        "spark.master": f"local[{options.cores or '*'}]",
        "spark.app.name": "sightmark",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": options.memory,
        "spark.driver.extraClassPath": class_path,
        "spark.driver.extraJavaOptions": _JAVA_OPTIONS,
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        **_WORKERS,
    }
    conf = SparkConf().setAll(list(properties.items()))
    log = sys.__stderr__ if options.log else subprocess.DEVNULL
    try:
        gateway = SparkContext._gateway or launch_gateway(conf, {"stdout": log, "stderr": log})
    except PySparkRuntimeError:
        raise InputError(
            "Spark's JVM did not start. Check the setting spark.memory, and SPARK_HOME if it is "
            "set; the setting spark.log = true shows the JVM's own words."
        ) from None
    return SparkSession(SparkContext(conf=conf, gateway=gateway))


def submitted_session(options: SparkOptions) -> SparkSession:
    """The session that `spark-submit` has prepared."""
    quiet = {} if options.log else {"spark.log.level": "ERROR"}
    properties = {"spark.ui.showConsoleProgress": "false", **quiet, **_WORKERS}
    return SparkSession.builder.appName("sightmark").config(map=dict(properties)).getOrCreate()


@contextmanager
def borrowed(spark: SparkSession) -> Iterator[SparkSession]:
    """The session with our SQL settings, which are put back afterwards."""
    _require_graphframes(spark)
    ours = {
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": str(spark.sparkContext.defaultParallelism),
        "spark.sql.execution.arrow.pyspark.enabled": "true",
        "spark.sql.execution.arrow.maxBytesPerBatch": str(16 << 20),
    }
    theirs = {key: spark.conf.get(key, None) for key in ours}
    for key, value in ours.items():
        spark.conf.set(key, value)
    try:
        yield spark
    finally:
        for key, before in theirs.items():
            if before is None:
                spark.conf.unset(key)
            else:
                spark.conf.set(key, before)


def _require_graphframes(spark: SparkSession) -> None:
    assert spark._jvm is not None
    loader = spark._jvm.java.lang.Thread.currentThread().getContextClassLoader()
    try:
        loader.loadClass("org.graphframes.GraphFrame")
    except Py4JJavaError:
        raise InputError(
            "This Spark session has no GraphFrames JAR. Start it with "
            f"--packages {GROUP}:{ARTIFACTS[0]}:{VERSION}, or with --jars $(sightmark jars)."
        ) from None
