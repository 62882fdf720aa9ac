#!/usr/bin/env python3
"""Kill replicas while their REST catalog fails, stalls and drops its answers, and then check every snapshot.

    scripts/iceberg/chaos.py QBEAST_INGEST DELTA_PYTHON

Run it as rows.py. DELTA_PYTHON also needs confluent-kafka. In each snapshot PyIceberg must read
the rows that delta-rs reads in its Delta version, and each row must be in exactly one append.
"""

import http.client
import random
import socket
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pyarrow.parquet as pq
import rig
from pyiceberg.catalog import load_catalog
from pyiceberg.table import Table as Iceberg
from rig import Fault
from rows import DeltaRs

REPLICAS, KILLS, SECONDS_BETWEEN = 3, 6, 8
TABLE, NAME = f"s3://{rig.BUCKET}/events", "checks.events"
FATES = {"answered": 12, "refused": 2, "dropped": 2, "stalled": 1, "late": 2}


@contextmanager
def unreliable(catalog: str, dealt: Counter[str]) -> Iterator[str]:
    """Yield the URL of a proxy that deals each request one of FATES."""
    dice = random.Random(1)

    class Proxy(BaseHTTPRequestHandler):
        def relay(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            (fate,) = dice.choices(list(FATES), list(FATES.values()))
            dealt[fate] += 1
            if fate == "refused":
                return self.send_error(503)
            if fate == "late":  # The sender has given up by the time that its request lands.
                self.connection.shutdown(socket.SHUT_RDWR)
            if fate in ("stalled", "late"):
                time.sleep(dice.uniform(0, 4))
            with suppress(OSError):
                onward = http.client.HTTPConnection(catalog.removeprefix("http://"))
                onward.request(self.command, self.path, body, dict(self.headers))
                answer = onward.getresponse()
                if fate in ("answered", "stalled"):
                    self.send_response(answer.status)
                    self.end_headers()
                    self.wfile.write(answer.read())

        do_GET = do_POST = relay

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{proxy.server_port}"
        proxy.shutdown()


def check(iceberg: Iceberg, delta: DeltaRs) -> str:
    appended, before = Counter[int](), set[str]()
    snapshots = sorted(iceberg.snapshots(), key=lambda s: s.sequence_number)
    for snapshot in snapshots:
        scan, version = iceberg.scan(snapshot_id=snapshot.snapshot_id), int(snapshot.summary["delta-version"])
        if scan.to_arrow().sort_by("id").columns != delta.read(TABLE, version).sort_by("id").columns:
            raise Fault(f"the snapshot of version {version} has other rows")
        files = {task.file.file_path for task in scan.plan_files()}
        for file in files - before if snapshot.summary.operation.value == "append" else ():
            appended.update(pq.read_table(iceberg.io.new_input(file).open())["id"].to_pylist())
        before = files
    if appended != Counter(range(delta.read(TABLE).num_rows)):
        raise Fault("some row is in no append, or in two")
    return f"{appended.total()} rows in the snapshots {dict(Counter(s.summary.operation.value for s in snapshots))}"


def main() -> None:
    if len(sys.argv) != 3:
        raise SystemExit(__doc__)
    program, dealt = Path(sys.argv[1]).resolve(), Counter[str]()
    with tempfile.TemporaryDirectory() as folder, rig.seaweedfs(work := Path(folder)) as (s3, rest), rig.running(program, "broker", "--listen", "127.0.0.1:0") as broker:
        address = broker.stdout.readline().strip()
        command = [program, "run", "--brokers", address, "--topic", "events", "--table", TABLE, "--listen", "127.0.0.1:0"]
        command += ["--columns-to-index", "id", "--flush-interval", "1s", "--staging-size", "64KiB"]
        command += rig.sets(f"iceberg.name={NAME}", "iceberg.max_snapshots=1000", "kafka.session_timeout=6s", "log.level=error")
        with unreliable(rest, dealt) as proxy, ExitStack() as processes:
            processes.enter_context(rig.running(sys.argv[2], "-c", rig.PRODUCER, address, "events"))
            time.sleep(2)
            replicas = []
            for _ in range(KILLS):
                while len(replicas) < REPLICAS:
                    replicas.append(processes.enter_context(rig.running(*command, *rig.rest_settings(proxy))))
                time.sleep(SECONDS_BETWEEN)
                replicas.pop(0).kill()
        catalog = load_catalog("rest", type="rest", uri=rest, warehouse=rig.WAREHOUSE, **rig.reader_keys(s3), **rig.SIGNED)
        print(f"{len(catalog.load_table(NAME).snapshots())} snapshots were published with the requests {dict(dealt)}", flush=True)
        rig.run(*command, *rig.rest_settings(rest), "--until-caught-up")
        delta = DeltaRs(sys.argv[2], work)
        with delta.process:
            print("ok  ", check(catalog.load_table(NAME), delta))


if __name__ == "__main__":
    main()
