#!/usr/bin/env python3
"""Check that PyIceberg reads exactly the rows that delta-rs does: by path, through a REST catalog, and through Glue.

    scripts/iceberg/rows.py QBEAST_INGEST DELTA_PYTHON [STORY...]

Run it with a Python that has PyIceberg, SeaweedFS and moto beside it. DELTA_PYTHON is one that has delta-rs.
After each step of each story in tables.py the rows must be the same, a filter on the lowest and the highest value
of each column must find its rows, every kept snapshot must be readable, and `verify` must find no fault.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import rig
from pyiceberg.catalog import load_catalog
from pyiceberg.expressions import EqualTo
from pyiceberg.table import StaticTable
from pyiceberg.table import Table as Iceberg
from rig import Fault
from tables import STORIES, Table

# Only delta-rs's SQL path knows deletion vectors.
DELTA_READER = """
import json, sys, pyarrow as pa
from deltalake import DeltaTable, QueryBuilder
for line in sys.stdin:
    location, version = json.loads(line)
    rows = pa.table(QueryBuilder().register("t", DeltaTable(location, version)).execute("SELECT * FROM t").read_all())
    with pa.ipc.new_file(sys.argv[1], rows.schema) as file:
        file.write_table(rows)
    print("written", flush=True)
"""


class DeltaRs:
    def __init__(self, python: str, work: Path) -> None:
        self.file = work / "delta.arrow"
        self.process = subprocess.Popen([python, "-c", DELTA_READER, self.file], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def read(self, location: str, version: int | None = None) -> pa.Table:
        print(json.dumps([location, version]), file=self.process.stdin, flush=True)
        if not self.process.stdout.readline():
            raise SystemExit("delta-rs has failed")
        return pa.ipc.open_file(self.file.read_bytes()).read_all()


def counted(rows: list[dict]) -> Counter[str]:
    """Readers have different names for UTC."""
    def plain(value: object) -> object:
        return value.astimezone(UTC) if isinstance(value, datetime) and value.tzinfo else value

    return Counter(repr(sorted((name, plain(value)) for name, value in row.items())) for row in rows)


def expect(what: str, got: pa.Table, want: list[dict]) -> None:
    found, wanted = counted(got.to_pylist()), counted(want)
    if found != wanted:
        raise Fault(f"{what}: only PyIceberg has {list(found - wanted)[:2]}, and only delta-rs {list(wanted - found)[:2]}")


def compare(iceberg: Iceberg, delta: pa.Table) -> str:
    rows = delta.to_pylist()
    expect("all rows", iceberg.scan().to_arrow(), rows)
    for field in delta.schema:
        values = [row[field.name] for row in rows if row[field.name] is not None]
        if not pa.types.is_nested(field.type) and values:
            for value in {min(values), max(values)}:
                found = iceberg.scan(EqualTo(field.name, value), selected_fields=("id",)).to_arrow()
                expect(f"{field.name} = {value!r}", found, [{"id": row["id"]} for row in rows if row[field.name] == value])
    for snapshot in iceberg.snapshots():
        iceberg.scan(snapshot_id=snapshot.snapshot_id).to_arrow()
    deletes = iceberg.current_snapshot().summary["total-position-deletes"]
    return f"{len(rows)} rows, {deletes} position deletes, {len(iceberg.snapshots())} snapshots"


def main() -> None:
    if len(sys.argv) < 3:
        raise SystemExit(__doc__)
    program, stories = Path(sys.argv[1]).resolve(), [s for s in STORIES if s.__name__ in sys.argv[3:] or not sys.argv[3:]]
    faults = 0
    with tempfile.TemporaryDirectory() as folder, rig.seaweedfs(work := Path(folder)) as (s3, rest), rig.moto(work) as glue:
        keys = rig.reader_keys(s3)
        catalogs = {
            "rest": (rig.rest_settings(rest), load_catalog("rest", type="rest", uri=rest, warehouse=rig.WAREHOUSE, **keys, **rig.SIGNED)),
            "glue": (rig.sets("catalog.type=glue", f"catalog.uri={glue}"), load_catalog("glue", type="glue", **keys, **{"glue.endpoint": glue})),
        }

        def place(way: str, name: str) -> tuple[Table, Callable[[], Iceberg]]:
            if way == "path":
                location = str(work / name)
                return Table(program, location, rig.sets("iceberg.enabled=true"), work), lambda: StaticTable.from_metadata(location)
            flags, catalog = catalogs[way]
            table = Table(program, f"s3://{rig.BUCKET}/{way}/{name}", flags + rig.sets(f"iceberg.name=checks.{name}"), work)
            return table, lambda: catalog.load_table(f"checks.{name}")

        delta = DeltaRs(sys.argv[2], work)
        with delta.process:
            for way in ["path", *catalogs]:
                for story in stories:
                    table, open_iceberg = place(way, story.__name__)
                    try:
                        for step in story(table):
                            said = compare(open_iceberg(), delta.read(table.location))
                            if "has the same rows" not in table.do("verify"):
                                raise Fault("verify has not compared the two sides")
                            print(f"ok   {way}: {step}: {said}", flush=True)
                    except Exception as fault:  # noqa: BLE001 - A reader's own error is a fault too.
                        faults += 1
                        print(f"FAIL {way}: {story.__name__}: {fault!r:.2500}", flush=True)
    sys.exit(faults > 0)


if __name__ == "__main__":
    main()
