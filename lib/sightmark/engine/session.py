"""Starts Spark in local mode, or borrows a caller's session and hands it back unchanged."""

import os
import subprocess
import sys
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import metadata

import pyspark
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkRuntimeError
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession

from sightmark.engine.jars import JarOptions, graphframes_jars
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
WORKERS = {
    "spark.python.sql.dataFrameDebugging.enabled": "false",  # four calls to the JVM a column
    "spark.executorEnv.OPENBLAS_NUM_THREADS": "1",
    "spark.executorEnv.MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "spark.executorEnv.MALLOC_TRIM_THRESHOLD_": str(256 << 20),
}
# Most of what is shuffled is features, which do not compress, or packets, which already are.
_LARGE_CELLS = {
    "spark.shuffle.compress": "false",
    "spark.shuffle.spill.compress": "false",
    "spark.buffer.size": str(1 << 20),
}
_DAEMON = {"spark.python.daemon.module": "sightmark.engine.daemon"}
_LOOPBACK = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
}
_ROWS_A_PARTITION = 1_000_000
# Below this, compiling and re-planning a query takes longer than running it.
_SMALL_ROWS = 200_000
_SMALL_PLANS = {
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.autoBroadcastJoinThreshold": "-1",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.constraintPropagation.enabled": "false",
}
_JAVA_OPTIONS = "-XX:+UseParallelGC -XX:ReservedCodeCacheSize=256m"
# On small tables the JVM mostly plans queries, once each: optimizing that code would not pay.
_QUICK_START = "-XX:TieredStopAtLevel=1"


def local_session(
    options: SparkOptions | None = None, jars: JarOptions | None = None, rows: int = 0
) -> SparkSession:
    """A session on this machine that listens on loopback only, for about this many rows."""
    options = options or SparkOptions()
    check_java()
    class_path = os.pathsep.join(map(str, graphframes_jars(jars or JarOptions())))
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    os.environ["PYSPARK_PYTHON"] = sys.executable
    properties = {
        "spark.master": f"local[{options.cores or '*'}]",
        "spark.app.name": "sightmark",
        "spark.driver.memory": options.memory,
        "spark.driver.extraClassPath": class_path,
        "spark.driver.extraJavaOptions": f"{_JAVA_OPTIONS} {_QUICK_START * (rows < _SMALL_ROWS)}",
        "spark.ui.showConsoleProgress": "false",
        **_LARGE_CELLS,
        **_DAEMON,
        **_LOOPBACK,
        **WORKERS,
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
    context = SparkContext(conf=conf, gateway=gateway)
    with ThreadPoolExecutor(1) as pool:  # Python's workers and Spark SQL warm up side by side
        pool.submit(context.range(1, numSlices=1).count)
        spark = SparkSession(context)
        spark.range(1).selectExpr("id + 1").collect()
    return spark


def _submitted_session(options: SparkOptions) -> SparkSession:
    """The session that `spark-submit` has prepared, with our defaults for what it left unset."""
    SparkContext._ensure_initialized()
    conf = SparkConf()
    defaults = {"spark.ui.showConsoleProgress": "false", **WORKERS}
    if not options.log:
        defaults["spark.log.level"] = "ERROR"
    if conf.get("spark.master", "local").startswith("local"):
        defaults |= _LOOPBACK | _LARGE_CELLS
        if not conf.get("spark.submit.pyFiles") and _is_installed_pyspark():
            defaults |= _DAEMON
    conf.setAll([(key, value) for key, value in defaults.items() if not conf.contains(key)])
    return SparkSession.builder.config(conf=conf).getOrCreate()


def _is_installed_pyspark() -> bool:
    """Whether this environment has Sightmark, and the very PySpark that was submitted with."""
    versions = {found.name: found.version for found in metadata.distributions()}
    return "sightmark" in versions and versions.get("pyspark") == pyspark.__version__


@contextmanager
def session(
    given: SparkSession | None, options: SparkOptions, jars: JarOptions, rows: int = 0
) -> Iterator[SparkSession]:
    """The given session, else `spark-submit`'s, else a local one. Ours are stopped afterwards."""
    with warnings.catch_warnings():
        # Rows reach Python as Arrow, so PySpark's doubts about its pandas paths do not apply.
        warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
        spark = given or SparkSession.getActiveSession()
        is_ours = spark is None
        if spark is None and "PYSPARK_GATEWAY_PORT" in os.environ:
            spark = _submitted_session(options)
        spark = spark or local_session(options, jars, rows)
        try:
            with borrowed(spark, jars):
                yield spark
        finally:
            if is_ours:
                spark.stop()


@contextmanager
def borrowed(spark: SparkSession, jars: JarOptions | None = None) -> Iterator[SparkSession]:
    """The session with GraphFrames, and with our SQL settings until the block ends."""
    _add_graphframes(spark, jars or JarOptions())
    ours = {
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": str(spark.sparkContext.defaultParallelism),
        "spark.sql.execution.arrow.pyspark.enabled": "true",
        # Nearly every stage moves large cells: features, thumbnails or packets of rows.
        "spark.sql.execution.arrow.maxBytesPerBatch": str(16 << 20),
    }
    with configured(spark, ours):
        yield spark


@contextmanager
def sized_for(spark: SparkSession, rows: int) -> Iterator[None]:
    """Plans queries to suit tables of about this many rows. Results do not depend on it."""
    cores = spark.sparkContext.defaultParallelism
    settings = {"spark.sql.shuffle.partitions": str(max(cores, rows // _ROWS_A_PARTITION))}
    with configured(spark, settings | (_SMALL_PLANS if rows < _SMALL_ROWS else {})):
        yield


@contextmanager
def configured(spark: SparkSession, settings: dict[str, str]) -> Iterator[None]:
    before = {key: spark.conf.get(key, None) for key in settings}
    for key, value in settings.items():
        spark.conf.set(key, value)
    try:
        yield
    finally:
        for key, earlier in before.items():
            if earlier is None:
                spark.conf.unset(key)
            else:
                spark.conf.set(key, earlier)


def _add_graphframes(spark: SparkSession, options: JarOptions) -> None:
    """Does what `--jars` would have done, if the session was started without."""
    java = spark._jvm
    assert java is not None
    loader = java.java.lang.Thread.currentThread().getContextClassLoader()
    if loader.getResource("org/graphframes/GraphFrame.class") is not None:
        return
    for jar in graphframes_jars(options):
        loader.addURL(java.java.net.URL(jar.as_uri()))
        spark.sparkContext._jsc.addJar(jar.as_uri())
