#!/usr/bin/env python3
"""Take other writers' Delta tables over, and judge the result from outside.

    scripts/takeover.py QBEAST_INGEST [SHARED]

A copy of each table in SHARED (default ../shared), and of a few partitioned ones that delta-rs writes
here, is converted, appended to with its own rows, optimized and vacuumed. After each step delta-rs must
read the right rows. At the end `verify` and SHARED/tools/audit.py must find no fault.
It needs the Python packages of SHARED/tools/environment.yml.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder, write_deltalake

# The tables that must be refused, each with a word of the reason.
REFUSED = {"versions-not-contiguous": "gap"}
INDEXABLE = ("long", "integer", "double", "string", "date", "timestamp")

PARTITION_VALUES = {
    "string": pa.array(["a b+c%20/d=e:f?g#h", "é", "plain", None]),
    "date": pa.array([date(1969, 12, 31), date(2026, 1, 31), None]),
    "timestamp": pa.array([datetime(2026, 1, 31, 1, 2, 3, 4, UTC), None], pa.timestamp("us", "UTC")),
    "timestamp_ntz": pa.array([datetime(2026, 1, 31, 1, 2, 3, 4), None], pa.timestamp("us")),
    "decimal": pa.array([Decimal("1.50"), Decimal("20.00"), None], pa.decimal128(9, 2)),
    "double": pa.array([-0.1, 1e21, None]),
    "boolean": pa.array([True, False, None]),
}


class Fault(Exception):
    """A step failed, or left the wrong rows."""


def run(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise Fault(f"{command[1]}: {done.stdout}{done.stderr}".strip())
    return done.stdout


def rows(table: Path) -> Counter[str]:
    """Only delta-rs's SQL path knows deletion vectors and column mapping."""
    found = pa.table(QueryBuilder().register("t", DeltaTable(table)).execute("SELECT * FROM t").read_all())
    return Counter(repr(sorted(row.items())) for row in found.to_pylist())


def index_flags(table: Path) -> list[str]:
    """The flags for a plain table. A Qbeast table needs none."""
    delta = DeltaTable(table)
    if any(key.startswith("qbeast.") for key in delta.metadata().configuration):
        return []
    fields = json.loads(delta.schema().to_json())["fields"]
    plain = (f for f in fields if f["name"] not in delta.metadata().partition_columns and isinstance(f["type"], str))
    name = min(plain, key=lambda f: f["type"] not in INDEXABLE)["name"]
    return ["--columns-to-index", name, "--cube-size", "100"]


def take_over(program: Path, audit: Path, original: Path, table: Path) -> str:
    shutil.copytree(original, table)
    if reason := REFUSED.get(original.name):
        try:
            run(program, "convert", table, "--columns-to-index", "auto")
        except Fault as refusal:
            if reason in str(refusal):
                return f"refused for its {reason}"
        raise Fault(f"it was not refused for its {reason}")

    before, flags = rows(original), index_flags(original)
    for step, want in [
        (["convert", table, *flags], before),
        (["load", table, original], before + before),
        (["optimize", table, "--all"], before + before),
        (["vacuum", table], before + before),
    ]:
        run(program, *step)
        if (got := rows(table)) != want:
            raise Fault(f"after {step[0]}, delta-rs lacks {(want - got).total()} rows and has {(got - want).total()} others")
    run(program, "verify", table)
    # qbeast-spark's own files are not sound alone.
    report = json.loads(run(sys.executable, audit, table, *(["--alone"] if flags else [])))
    return f"{report['rows']} rows in {report['files']} files, {report['staged_rows']} staged"


def partitioned_tables(folder: Path) -> Iterator[Path]:
    for kind, values in PARTITION_VALUES.items():
        ids = range(100 * len(values))
        table = folder / f"partitioned-by-{kind}"
        # audit.py counts by the first column, and delta-rs 1.5 loses rows if that is only one of two partition columns.
        columns = {"id": ids, "p": values.take([i % len(values) for i in ids]), "half": [i % 2 for i in ids]}
        write_deltalake(table, pa.table(columns), partition_by=["p", "half"])
        yield table


def main() -> None:
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    program = Path(sys.argv[1]).resolve()
    shared = Path(sys.argv[2]) if len(sys.argv) == 3 else Path(__file__).resolve().parents[2] / "shared"
    faults = 0
    with tempfile.TemporaryDirectory() as scratch:
        tables = [t for folder in ("delta-tables", "reference/tables") for t in sorted((shared / folder).iterdir()) if t.is_dir()]
        for original in [*tables, *partitioned_tables(Path(scratch, "written"))]:
            try:
                outcome = "ok    " + take_over(program, shared / "tools/audit.py", original.resolve(), Path(scratch, original.name))
            except Exception as fault:  # delta-rs raises its own kinds for a table that it cannot read.
                outcome, faults = f"FAULT {fault}", faults + 1
            print(f"{original.name:48}{outcome}", flush=True)
    sys.exit(1 if faults else 0)


if __name__ == "__main__":
    main()
