#!/usr/bin/env python3
"""Check that Trino's Iceberg and Delta connectors give the same answers, and open the same files for a 1% box.

    scripts/iceberg/trino.py QBEAST_INGEST TRINO

TRINO is the prefix in which conda-forge's trino-server is installed. Run it with a Python that has pyarrow.
It learns which files were opened from their access times, so TMPDIR must be on a file system that keeps those.
"""

import json
import os
import random
import sys
import tempfile
import urllib.request
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import rig
from rig import Fault
from tables import EVERY_TYPE, PARTITIONS, POINT, STORIES, Table, keyed_in_partitions, partitioned

CONNECTORS = ["delta", "iceberg"]
# The Delta connector of Trino 434 fails on a timestamp partition in ISO 8601, and on deletion vectors in partitions.
UNREADABLE = [partitioned, keyed_in_partitions]
BOX = "x BETWEEN 400000 AND 615000 AND y BETWEEN 0.3 AND 0.515 AND z BETWEEN 100 AND 314"


class Trino:
    def __init__(self, url: str) -> None:
        self.url = url

    def ask(self, sql: str) -> list[list]:
        request = urllib.request.Request(f"{self.url}/v1/statement", sql.encode(), {"X-Trino-User": "check", "X-Trino-Time-Zone": "UTC"})
        request.add_header("X-Trino-Client-Capabilities", "PARAMETRIC_DATETIME")
        with urllib.request.urlopen(request, timeout=120) as answer:
            page, rows = json.load(answer), []
        while "nextUri" in page:
            page = json.loads(rig.get(page["nextUri"]))
            rows += page.get("data", [])
        if "error" in page:
            raise Fault(f"{sql}: {page['error']['message']}")
        return rows

    def register(self, name: str, location: str) -> None:
        for connector in CONNECTORS:
            self.ask(f"CALL {connector}.system.register_table('lake', '{name}', 'file://{location}')")


@contextmanager
def started(prefix: Path, work: Path) -> Iterator[Trino]:
    home, (port,) = prefix / "opt/trino-server", rig.free_ports(1)
    url, only_local = f"http://127.0.0.1:{port}", ["-Dcom.sun.management.jmxremote.host=127.0.0.1", "-Djava.rmi.server.hostname=127.0.0.1"]
    files = {
        "node.properties": ["node.environment=check", "node.bind-ip=127.0.0.1", "node.internal-address=127.0.0.1"],
        "config.properties": [f"http-server.http.port={port}", f"discovery.uri={url}", f"plugin.dir={work}/plugins", "web-ui.enabled=false"],
        "jvm.config": ["-Xmx2G", "-XX:TieredStopAtLevel=1", "-Djdk.attach.allowAttachSelf=true", "-Dfile.encoding=UTF-8", *only_local],
        "catalog/delta.properties": ["connector.name=delta_lake", "hive.metastore=file", "delta.register-table-procedure.enabled=true"],
        "catalog/iceberg.properties": ["connector.name=iceberg", "iceberg.catalog.type=TESTING_FILE_METASTORE", "iceberg.register-table-procedure.enabled=true"],
    }
    for connector in CONNECTORS:
        files[f"catalog/{connector}.properties"].append(f"hive.metastore.catalog.dir=file://{work}/{connector}-metastore")
    (work / "etc/catalog").mkdir(parents=True)
    for name, lines in files.items():
        (work / "etc" / name).write_text("\n".join(lines) + "\n")
    (work / "plugins").mkdir()
    for plugin in ("delta-lake", "iceberg"):
        (work / "plugins" / plugin).symlink_to(home / "plugin" / plugin)
    os.environ.update(PATH=f"{prefix}/bin:{os.environ['PATH']}", LC_ALL="C.UTF-8")
    command = [sys.executable, home / "bin/launcher.py", "run", "--etc-dir", work / "etc", "--data-dir", work / "data"]
    with rig.server(command, work / "trino.log", lambda: not json.loads(rig.get(f"{url}/v1/info"))["starting"]):
        trino = Trino(url)
        for connector in CONNECTORS:
            trino.ask(f"CREATE SCHEMA {connector}.lake")
        yield trino


def same_rows(trino: Trino, name: str) -> str:
    # The Delta connector rounds timestamps with a zone to milliseconds, as this cast does.
    columns = trino.ask(f"DESCRIBE iceberg.lake.{name}")
    millis = "CAST({0} AS timestamp(3) with time zone)"
    selected = ", ".join((millis if kind.endswith("time zone") else "{0}").format(f'"{column}"') for column, kind, *_ in columns)
    if [c[0] for c in columns] != [c[0] for c in trino.ask(f"DESCRIBE delta.lake.{name}")]:
        raise Fault("the columns differ")
    delta, iceberg = (Counter(json.dumps(row, sort_keys=True) for row in trino.ask(f"SELECT {selected} FROM {c}.lake.{name}")) for c in CONNECTORS)
    if delta != iceberg or not delta:
        raise Fault(f"only Delta has {list(delta - iceberg)[:2]}, and only Iceberg {list(iceberg - delta)[:2]}")
    return f"{delta.total()} rows"


def same_files(trino: Trino, name: str, table: Path) -> str:
    files, answers, opened = list(table.glob("*.parquet")), [], []
    for connector in CONNECTORS:
        for file in files:
            os.utime(file, ns=(0, file.stat().st_mtime_ns))
        answers.append(trino.ask(f"SELECT count(*), sum(id) FROM {connector}.lake.{name} WHERE {BOX}"))
        opened.append({file.name for file in files if file.stat().st_atime_ns > 0})
    if answers[0] != answers[1] or opened[0] != opened[1] or not 0 < len(opened[0]) < len(files):
        raise Fault(f"the answers are {answers}; of {len(files)} files, {[len(o) for o in opened]} were opened, {len(opened[0] & opened[1])} by both")
    return f"{answers[0][0][0]} rows, from the same {len(opened[0])} of {len(files)} files"


def null_list(t: Table) -> Iterator[str]:
    t.load(EVERY_TYPE | {"c_points": pa.array([None, [], [None], None], pa.list_(POINT))})
    yield "a null list of structs"


def partitioned_without_timestamps(t: Table) -> Iterator[str]:
    return partitioned(t, [column for column in PARTITIONS if column != "c_timestamp"])


def box(t: Table) -> Iterator[str]:
    dice, ids = random.Random(1), range(400_000)
    rows = {"id": list(ids), "x": [dice.randrange(10**6) for _ in ids], "y": [dice.random() for _ in ids], "z": [dice.randrange(1000) for _ in ids]}
    t.do("load", t.source(rows), "--columns-to-index", "x,y,z", "--cube-size", "5000", "--staging-size", "0")
    yield "a 1% box"


def main() -> None:
    if len(sys.argv) != 3:
        raise SystemExit(__doc__)
    program, faults = Path(sys.argv[1]).resolve(), 0
    with tempfile.TemporaryDirectory() as folder, started(Path(sys.argv[2]).resolve(), work := Path(folder)) as trino:
        for story in [box, null_list, partitioned_without_timestamps, *(s for s in STORIES if s not in UNREADABLE)]:
            table = Table(program, str(work / story.__name__), rig.sets("iceberg.enabled=true"), work)
            for number, step in enumerate(story(table)):
                name = f"{story.__name__}_{number}"
                try:
                    trino.register(name, table.location)
                    said = same_files(trino, name, Path(table.location)) if story is box else same_rows(trino, name)
                    print(f"ok   {step}: {said}", flush=True)
                except Fault as fault:
                    faults += 1
                    print(f"FAIL {step}: {fault}", flush=True)
    sys.exit(faults > 0)


if __name__ == "__main__":
    main()
