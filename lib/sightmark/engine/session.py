"""Starts Spark in local mode, or borrows a caller's session and hands it back unchanged."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from py4j.protocol import Py4JJavaError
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
WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
}


def local_session(
    options: SparkOptions | None = None, jars: JarOptions | None = None
) -> SparkSession:
    """A session on this machine that listens on loopback only."""
    options = options or SparkOptions()
    check_java()
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    os.environ["PYSPARK_PYTHON"] = sys.executable
    # The JVM mostly plans queries, once each: its optimizing compiler would cost more than it saves.
    java_options = ["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=256m"]
    if not options.log:
        quiet = Path(__file__).with_name("log4j2.properties").as_uri()
        java_options.append(f"-Dlog4j2.configurationFile={quiet}")
    properties = {
        "spark.master": f"local[{options.cores or '*'}]",
        "spark.app.name": "sightmark",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": options.memory,
        "spark.driver.extraClassPath": os.pathsep.join(
            map(str, graphframes_jars(jars or JarOptions()))
        ),
        "spark.driver.extraJavaOptions": " ".join(java_options),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        **{f"spark.executorEnv.{name}": value for name, value in WORKER_ENVIRONMENT.items()},
    }
    return SparkSession.builder.config(map=dict(properties)).getOrCreate()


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
