import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from tests.services.city import inputs, sightmark, tables
from tests.services.servers import HOST, PROJECT, kill_tree, running, spark_cluster, wait_for

from sightmark.engine.jars import spark_home
from sightmark.engine.java import check_java

pytestmark = pytest.mark.services

SMALL = {
    "spark.executor.cores": 1,
    "spark.executor.memory": "1g",
    "spark.driver.memory": "1g",
    "spark.driver.host": HOST,
    "spark.ui.enabled": "false",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("cluster")
    yield path
    shutil.rmtree(path)  # every executor has unpacked an environment


@pytest.fixture(scope="module")
def dist(folder):
    """Built in one place and used in another."""
    uv = os.environ.get("UV", "uv")
    build = [sys.executable, PROJECT / "scripts/dist.py", "--uv", uv, "--out", folder / "built"]
    subprocess.run(build, check=True)
    return (folder / "built").rename(folder / "dist")


@pytest.fixture(scope="module")
def node(folder):
    """A machine with Java and Spark, and no path to the checkout's code or its packages."""
    return {
        "PATH": "/usr/bin:/bin",
        "HOME": str(folder),
        "JAVA_HOME": str(Path(check_java()).resolve().parents[1]),
        "SPARK_HOME": str(shutil.copytree(spark_home(), folder / "spark")),
        "SPARK_LOCAL_IP": HOST,
        # These choose the arithmetic's kernels, and so its last digits.
        **{name: value for name, value in os.environ.items() if name.startswith("OPENBLAS_")},
    }


@pytest.fixture(scope="module")
def cluster(folder, node):
    with spark_cluster(folder, node) as started:
        yield started


@pytest.fixture
def submit(dist, cluster, node, tmp_path):
    def start(job, *arguments):
        properties = [part for key in SMALL for part in ("--conf", f"{key}={SMALL[key]}")]
        command = [dist / "submit", "--master", cluster[0], *properties, dist / "jobs" / job]
        return running([*command, *arguments], tmp_path / "log", env=node, cwd=tmp_path)

    return start


def interpreters(worker):
    """The Python processes of a worker's executor."""
    try:
        return [each for each in worker.children(recursive=True) if each.name() == "interpreter"]
    except psutil.NoSuchProcess:
        return []


def test_two_workers_give_the_tables_of_local_mode(submit, cluster, city, local_tables, tmp_path):
    with submit("run.py", *inputs(city), "--out", tmp_path / "db") as job:
        wait_for(lambda: job.poll() is not None or all(map(interpreters, cluster[1])), "executors")
        assert job.poll() is None, (tmp_path / "log").read_text()
        for process in [job, *job.children(recursive=True), *cluster[1]]:
            listening = [c for c in process.net_connections() if c.status == psutil.CONN_LISTEN]
            assert all(each.laddr.ip.endswith(HOST) for each in listening)
        assert job.wait() == 0, (tmp_path / "log").read_text()
    assert tables(tmp_path / "db") == local_tables


def test_killed_executors_change_nothing(submit, cluster, city, local_tables, tmp_path):
    database = tmp_path / "db"
    with submit("run.py", *inputs(city), "--out", database) as job:
        for worker, table in zip(cluster[1], ("features", "edges"), strict=True):
            begun = (database / "data" / table).exists
            wait_for(lambda begun=begun: job.poll() is not None or begun(), table)
            assert job.poll() is None, (tmp_path / "log").read_text()
            kill_tree(max(worker.children(), key=psutil.Process.create_time))
        assert job.wait() == 0, (tmp_path / "log").read_text()
    assert (tmp_path / "log").read_text().count("Lost executor") >= 2
    assert tables(database) == local_tables


def test_locate(submit, city, tmp_path):
    arguments = [city / "metadata.csv", "--gazetteer", city / "gazetteer.csv", "--out"]
    with submit("locate.py", *arguments, tmp_path / "db") as job:
        assert job.wait() == 0, (tmp_path / "log").read_text()
    sightmark("locate", *arguments, tmp_path / "local")
    assert tables(tmp_path / "db")["pois"]
    assert tables(tmp_path / "db") == tables(tmp_path / "local")
