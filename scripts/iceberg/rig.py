"""What the checks of Iceberg share: servers on loopback, and qbeast-ingest's commands."""

import os
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

KEY, SECRET, REGION = "qbeast", "qbeast-secret", "us-east-1"
BUCKET, WAREHOUSE = "lake", "s3://warehouse/"
SIGNED = {"rest.sigv4-enabled": "true", "rest.signing-name": "s3", "rest.signing-region": REGION}
PROGRAMS = Path(sys.executable).parent
PRODUCER = """
import itertools, sys, time
from confluent_kafka import Producer
producer = Producer({"bootstrap.servers": sys.argv[1], "enable.metrics.push": False})
for i in itertools.count():
    producer.produce(sys.argv[2], f'{{"id":{i},"price":{i % 997}}}', key=str(i))
    if i % 100 == 0:
        producer.flush()
        time.sleep(0.02)
"""

# No client may find the machine's own credentials, or ask a metadata address for some.
for variable in [name for name in os.environ if name.upper().startswith(("AWS_", "PYICEBERG_")) or name.upper().endswith("_PROXY")]:
    del os.environ[variable]
os.environ.update(AWS_ACCESS_KEY_ID=KEY, AWS_SECRET_ACCESS_KEY=SECRET, AWS_REGION=REGION, AWS_DEFAULT_REGION=REGION)
os.environ.update(AWS_EC2_METADATA_DISABLED="true", AWS_CONFIG_FILE=os.devnull, AWS_SHARED_CREDENTIALS_FILE=os.devnull)


class Fault(Exception):
    """A step failed, or gave the wrong answer."""


def run(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise Fault(f"{command[1]}: {done.stdout}{done.stderr}".strip())
    return done.stdout


def sets(*settings: str) -> list[str]:
    return [word for setting in settings for word in ("--set", setting)]


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def get(url: str) -> bytes:
    with urllib.request.urlopen(url, timeout=30) as answer:
        return answer.read()


@contextmanager
def running(*command: str | Path) -> Iterator[subprocess.Popen]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def server(command: list[str | Path], log: Path, is_ready: Callable[[], object]) -> Iterator[None]:
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output, cwd=log.parent) as process:
        try:
            deadline = time.monotonic() + 400
            while True:
                try:
                    if is_ready():
                        break
                except OSError:
                    pass
                if process.poll() is not None or time.monotonic() > deadline:
                    raise Fault(f"{command[0]} does not start:\n{log.read_text()[-3000:]}")
                time.sleep(0.5)
            yield
        finally:
            process.kill()


@contextmanager
def seaweedfs(folder: Path) -> Iterator[tuple[str, str]]:
    """Yield the URLs of S3, which has BUCKET, and of a REST catalog, which has WAREHOUSE."""
    import boto3

    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer", "admin") for kind in ("", ".grpc")] + ["s3.port.iceberg"]
    ports = dict(zip(names, free_ports(len(names))))
    s3, catalog = (f"http://127.0.0.1:{ports[name]}" for name in ("s3.port", "s3.port.iceberg"))
    (folder / "seaweedfs").mkdir()
    command = [PROGRAMS / "weed", "mini", "-dir", folder / "seaweedfs", "-ip", "127.0.0.1", "-ip.bind", "127.0.0.1"]
    command += ["-master.telemetry=false", "-webdav=false", "-admin.ui=false", *(f"-{name}={port}" for name, port in ports.items())]
    with server(command, folder / "seaweedfs.log", lambda: get(f"{s3}/status") is not None and get(f"{catalog}/v1/config")):
        boto3.client("s3", endpoint_url=s3).create_bucket(Bucket=BUCKET)
        boto3.client("s3tables", endpoint_url=s3).create_table_bucket(name=WAREHOUSE.split("/")[2])
        os.environ.update(AWS_ENDPOINT_URL=s3, AWS_ENDPOINT_URL_STS=s3, AWS_ALLOW_HTTP="true")
        yield s3, catalog


def reader_keys(s3: str) -> dict[str, str]:
    """Return what PyIceberg needs to read from that S3."""
    return {"s3.endpoint": s3, "client.region": REGION, "client.access-key-id": KEY, "client.secret-access-key": SECRET}


def rest_settings(catalog: str) -> list[str]:
    return sets(f"catalog.uri={catalog}", f"catalog.warehouse={WAREHOUSE}", "catalog.signing_name=s3")


@contextmanager
def moto(folder: Path) -> Iterator[str]:
    """Yield the URL of a Glue."""
    (port,) = free_ports(1)
    url = f"http://127.0.0.1:{port}"
    with server([PROGRAMS / "moto_server", "-H", "127.0.0.1", "-p", str(port)], folder / "moto.log", lambda: get(f"{url}/moto-api/data.json")):
        yield url
