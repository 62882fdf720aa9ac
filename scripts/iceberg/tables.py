"""Tables with a history. Each story yields the name of a step once it has taken it."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from rig import Fault, run, sets

POINT = pa.struct([("x", pa.int64()), ("label", pa.string())])
EVERY_TYPE = {
    "id": pa.array([1, 2, 3, 4]),
    "c_byte": pa.array([-128, 0, 127, None], pa.int8()),
    "c_short": pa.array([-32768, 0, 32767, None], pa.int16()),
    "c_int": pa.array([-(2**31), 0, 2**31 - 1, None], pa.int32()),
    "c_long": pa.array([-(2**63), 0, 2**63 - 1, None]),
    "c_float": pa.array([-1.5, 0.0, 0.25, None], pa.float32()),
    "c_double": pa.array([-1e300, 0.0, 0.1, None]),
    "c_boolean": pa.array([True, False, True, None]),
    "c_string": pa.array(["a b+c%20/d=e", "é" * 40, "plain", None]),
    "c_binary": pa.array([b"\x00\xff", b"a", b"bc", None]),
    "c_date": pa.array([date(1969, 12, 31), date(1970, 1, 1), date(2026, 1, 31), None]),
    "c_timestamp": pa.array([datetime(y, 12, 31, 1, 2, 3, 4567, UTC) for y in (1969, 2000, 2026)] + [None], pa.timestamp("us", "UTC")),
    "c_ntz": pa.array([datetime(y, 12, 31, 1, 2, 3, 4567) for y in (1969, 2000, 2026)] + [None], pa.timestamp("us")),
    **{
        f"c_decimal{digits}": pa.array([Decimal(f"{sign}{'9' * (digits - 2)}.99") for sign in "-+"] + [Decimal("1.28"), None], pa.decimal128(digits, 2))
        for digits in (9, 18, 20, 30, 38)
    },
    "c_struct": pa.array([{"x": 1, "label": "a"}, {"x": None, "label": None}, {"x": 3, "label": "c"}, None], POINT),
    "c_list": pa.array([[1, None], [], [3], None], pa.list_(pa.int64())),
    # PyIceberg 0.11 makes an empty list of a null list of structs, in any table. trino.py has that value.
    "c_points": pa.array([[{"x": 1, "label": "a"}], [], [{"x": None, "label": "b"}], [None]], pa.list_(POINT)),
    "c_map": pa.array([[("k", 1), ("l", None)], [], [("m", 3)], None], pa.map_(pa.string(), pa.int64())),
}
PARTITIONS = ["c_string", "c_int", "c_long", "c_boolean", "c_date", "c_timestamp", "c_decimal9"]
NO_RETENTION = sets("table_properties.delta.deletedFileRetentionDuration=interval 0 seconds")


@dataclass
class Table:
    program: Path
    location: str
    # These flags publish it.
    flags: list[str]
    work: Path

    def do(self, command: str, *arguments: str | Path) -> str:
        return run(self.program, *command.split(), self.location, *arguments, *self.flags)

    def source(self, rows: dict[str, pa.Array | list]) -> Path:
        path = self.work / "rows.parquet"
        pq.write_table(pa.table(rows), path)
        return path

    def load(self, rows: dict[str, pa.Array | list], *flags: str) -> None:
        self.do("load", self.source(rows), "--columns-to-index", "id", *flags)

    def version(self) -> int:
        return max(commit["version"] for commit in json.loads(run(self.program, "history", self.location, "--json")))


def people(ids: range, note: str = "first") -> dict[str, list]:
    return {"id": list(ids), "name": [f"person {i}" for i in ids], "note": [note] * len(ids), "shop": [f"shop{i % 3}" for i in ids]}


def types(t: Table) -> Iterator[str]:
    t.load(EVERY_TYPE)
    yield "every type, staged"
    t.do("optimize", "--all")
    yield "every type, indexed"


def existing(t: Table) -> Iterator[str]:
    run(t.program, "load", t.location, t.source(EVERY_TYPE), "--columns-to-index", "id")
    t.do("publish")
    yield "files without field IDs"
    t.load(EVERY_TYPE | {"added": ["a", "b", "c", None]})
    yield "files with and without them"


def columns(t: Table) -> Iterator[str]:
    t.load(people(range(10)) | {"at": [{"x": i} for i in range(10)]})
    t.load(people(range(10, 20)) | {"at": [{"x": i, "y": -i} for i in range(10)], "age": list(range(10))})
    yield "added columns"
    t.do("schema alter", "--rename", "name=full_name", "--rename", "at.x=east")
    yield "renamed columns"
    t.do("schema alter", "--type", "age=double", "--drop", "note")
    t.load({"id": [20], "full_name": ["last"], "more": [True]})
    yield "a new type, and a dropped column"


def partitioned(t: Table, by: list[str] = PARTITIONS) -> Iterator[str]:
    t.load(EVERY_TYPE, "--partition-by", ",".join(by))
    t.load(EVERY_TYPE | {"id": [5, 6, 7, 8]})
    yield f"partitions of {len(by)} types"
    t.do("delete", "--where", "id = 2")
    t.do("optimize", "--all")
    yield "partitions, rewritten"


def keyed(t: Table, *flags: str) -> Iterator[str]:
    t.load(people(range(3000)), "--key", "id", *flags, *sets("key.delete_when=note = 'gone'"))
    t.load(people(range(0, 3200, 16), "second"))
    yield "upserts"
    t.load(people(range(0, 3000, 48), "gone"))
    yield "deletes by key"
    t.do("delete", "--where", "name = 'person 32'", "--purge")
    yield "a purge of a key"


def keyed_in_partitions(t: Table) -> Iterator[str]:
    return (f"{step}, in partitions" for step in keyed(t, "--partition-by", "shop"))


def corrected(t: Table) -> Iterator[str]:
    t.load(people(range(100)), *NO_RETENTION)
    t.load(people(range(100, 200)))
    t.do("delete", "--where", "id BETWEEN 5 AND 20", "--purge")
    yield "delete --purge"
    t.do("optimize", "--all")
    time.sleep(1)  # A vacuum goes by the store's clock, which may count whole seconds.
    if "Deleted" not in (said := t.do("vacuum")):
        raise Fault(f"vacuum has deleted nothing: {said}")
    yield "vacuum"


def restored(t: Table) -> Iterator[str]:
    t.load(people(range(100)))
    version = t.version()
    t.load(people(range(100, 200)) | {"age": list(range(100))})
    t.do("delete", "--where", "id < 50")
    t.do("restore", "--version", str(version))
    yield "restore"
    t.load(people(range(200, 210)) | {"height": [1.5] * 10})
    yield "a new column after a restore"


STORIES = [types, existing, columns, partitioned, keyed, keyed_in_partitions, corrected, restored]
