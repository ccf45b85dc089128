"""Real servers for the length of a test, all on 127.0.0.1."""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

PROJECT = Path(__file__).parents[2]
HOST = "127.0.0.1"
PASSWORD = "correct-horse"


def install(what):
    subprocess.run([Path(__file__).with_name("install.sh"), what], check=True)


def free_ports(count):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


def wait_for(condition, what, seconds=900):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


def kill_tree(process):
    """`kill -9` for a process of ours and all that it has started."""
    with suppress(psutil.NoSuchProcess):
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.send_signal(signal.SIGKILL)


@contextmanager
def running(command, log, **options):
    with Path(log).open("ab") as output:
        process = psutil.Popen(list(map(str, command)), stdout=output, stderr=output, **options)
    try:
        yield process
    finally:
        kill_tree(process)
        process.wait()


def wait_for_line(process, log, text):
    def said():
        assert process.poll() is None, Path(log).read_text()[-3000:]
        return text in Path(log).read_text()

    wait_for(said, text)


@contextmanager
def s3_server(folder):
    """Yields the environment variables that lead to it."""
    install("s3")
    keys = {"accessKey": "sightmark-test", "secretKey": PASSWORD}
    user = {"name": "test", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "users.json").write_text(json.dumps({"identities": [user]}))
    names = [
        f"{part}.port{kind}"
        for part in ("s3", "master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    command = [
        *(PROJECT / ".tools/seaweedfs/bin/weed", "server", f"-dir={folder}"),
        *(f"-ip={HOST}", f"-ip.bind={HOST}", "-master.telemetry=false", "-volume.max=64"),
        *("-master.volumeSizeLimitMB=256", "-s3", "-s3.port.iceberg=0", "-s3.config=users.json"),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    with running(command, folder / "log", cwd=folder) as server:
        wait_for_line(server, folder / "log", "Start Seaweed S3 API Server")
        yield {
            "AWS_ENDPOINT_URL": f"http://{HOST}:{ports['s3.port']}",
            "AWS_ENDPOINT_URL_S3": f"http://{HOST}:{ports['s3.port']}",
            "AWS_ACCESS_KEY_ID": keys["accessKey"],
            "AWS_SECRET_ACCESS_KEY": keys["secretKey"],
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }


@contextmanager
def postgres_server():
    """Yields a superuser's URL, without a database's name."""
    install("postgis")
    control = max(Path("/usr/share/postgresql").glob("*/extension/postgis.control"))
    programs = Path("/usr/lib/postgresql", control.parents[1].name, "bin")
    (port,) = free_ports(1)
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            options["user"] = "postgres"
            shutil.chown(folder, "postgres")
        Path(folder, "password").write_text(PASSWORD)
        setup = ["-U", "admin", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "-N"]
        subprocess.run([programs / "initdb", *setup, "data"], check=True, **options)
        command = [programs / "postgres", "-D", "data", "-h", HOST, "-p", port, "-k", "", "-F"]
        with running(command, Path(folder, "log"), **options) as server:
            wait_for_line(server, Path(folder, "log"), "ready to accept connections")
            yield f"postgresql://admin:{PASSWORD}@{HOST}:{port}"
            server.send_signal(signal.SIGINT)
            server.wait()


@contextmanager
def spark_cluster(folder, environment):
    """A standalone master and two workers of one core. Yields its URL and the workers."""
    launcher = Path(environment["SPARK_HOME"], "bin", "spark-class")
    port, page, *worker_pages = free_ports(4)
    url = f"spark://{HOST}:{port}"
    daemon = {"cwd": folder, "env": environment | {"SPARK_DAEMON_MEMORY": "512m"}}
    daemon["env"]["SPARK_MASTER_OPTS"] = "-Dspark.master.rest.enabled=false"
    with ExitStack() as stack:

        def start(name, kind, arguments, ready):
            command = [launcher, f"org.apache.spark.deploy.{kind}", "--host", HOST, *arguments]
            process = stack.enter_context(running(command, folder / f"{name}.log", **daemon))
            wait_for_line(process, folder / f"{name}.log", ready)
            return process

        start("master", "master.Master", ["--port", port, "--webui-port", page], "ALIVE")
        workers = [
            start(
                f"worker{n}",
                "worker.Worker",
                ["--webui-port", page, "-c", 1, "-m", "1g", "-d", folder / f"work{n}", url],
                "Successfully registered",
            )
            for n, page in enumerate(worker_pages)
        ]
        yield url, workers
