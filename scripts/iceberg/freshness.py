#!/usr/bin/env python3
"""Time each Delta commit of a running daemon until SeaweedFS's REST catalog shows it, with one replica and with three.

    scripts/iceberg/freshness.py QBEAST_INGEST KAFKA_PYTHON

Run it as rows.py, on an otherwise idle machine. KAFKA_PYTHON is a Python that has confluent-kafka.
"""

import json
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import boto3
import rig
from pyiceberg.catalog import Catalog, load_catalog
from pyiceberg.exceptions import NoSuchTableError

SECONDS, WARM_UP = 30, 8


def first_sights(catalog: Catalog, name: str) -> dict[int, float]:
    """Return when each Delta version was first seen, for the versions that were made after the warm-up."""
    seen, start = {}, time.time()
    while time.time() < start + WARM_UP + SECONDS:
        with suppress(NoSuchTableError):
            for snapshot in catalog.load_table(name).snapshots():
                seen.setdefault(int(snapshot.summary["delta-version"]), time.time())
        time.sleep(0.05)
    return {version: at for version, at in seen.items() if at > start + WARM_UP}


def main() -> None:
    if len(sys.argv) != 3:
        raise SystemExit(__doc__)
    program, longest = Path(sys.argv[1]).resolve(), 0.0
    with tempfile.TemporaryDirectory() as folder, rig.seaweedfs(Path(folder)) as (s3, rest), rig.running(program, "broker", "--listen", "127.0.0.1:0") as broker:
        address, objects = broker.stdout.readline().strip(), boto3.client("s3", endpoint_url=s3)
        catalog = load_catalog("rest", type="rest", uri=rest, warehouse=rig.WAREHOUSE, **rig.SIGNED)
        for replicas in (1, 3):
            name = f"events{replicas}"
            command = [program, "run", "--brokers", address, "--topic", name, "--table", f"s3://{rig.BUCKET}/{name}", "--listen", "127.0.0.1:0"]
            command += ["--columns-to-index", "id", "--flush-interval", "1s", "--staging-size", "256KiB"]
            with ExitStack() as processes:
                processes.enter_context(rig.running(sys.argv[2], "-c", rig.PRODUCER, address, name))
                time.sleep(2)
                for _ in range(replicas):
                    processes.enter_context(rig.running(*command, *rig.rest_settings(rest), *rig.sets(f"iceberg.name=checks.{name}", "log.level=warn")))
                seen = first_sights(catalog, f"checks.{name}")
            took = []
            for version, at in seen.items():
                commit = objects.get_object(Bucket=rig.BUCKET, Key=f"{name}/_delta_log/{version:020}.json")["Body"].read()
                took += [at - action["commitInfo"]["timestamp"] / 1000 for action in map(json.loads, commit.splitlines()) if "commitInfo" in action]
            print(f"{replicas} replicas, {len(took)} commits: median {statistics.median(took):.2f} s, longest {max(took):.2f} s", flush=True)
            longest = max(longest, *took)
    sys.exit(longest > 2)


if __name__ == "__main__":
    main()
