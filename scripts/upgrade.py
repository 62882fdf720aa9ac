#!/usr/bin/env python3
"""Run a replica of the first release beside one of today's, with each setting that the first lacks, and roll back.

    scripts/upgrade.py FIRST_RELEASE QBEAST_INGEST ICEBERG_PYTHON

Each case has a topic and a table, which the old replica starts to fill. Then the new one joins its group with the case's
settings. Either both go on, or the old one commits nothing once the new one has added rows. At each step Polars must find every
record once. It needs Polars, delta-rs and confluent-kafka, and ICEBERG_PYTHON needs PyIceberg.
"""

import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl
from confluent_kafka import Producer
from deltalake import DeltaTable, write_deltalake

PARTITIONS = 4
ICEBERG_READER = """
import json, sys
from pyiceberg.table import StaticTable
print(json.dumps(StaticTable.from_metadata(sys.argv[1]).scan().to_arrow().select(["id", "late"]).sort_by("id").to_pylist()))
"""


class Fault(Exception):
    """A replica did something wrong."""


@dataclass
class Case:
    """The old replica must stop, unless the table is shared. It must write again after undo, and never without one."""

    name: str
    settings: dict
    undo: dict | None = None
    is_shared: bool = False
    # The new replica makes the table, and the old one is pointed at it afterwards.
    is_new: bool = False
    commits: dict[str, list[int]] = field(default_factory=dict)


NO_SHAPE, NO_KEY = {"shape": {"where": ""}}, {"key": {"columns": [], "keep": "last"}, "envelope": "none"}
CASES = [
    Case("same", {}, is_shared=True),
    Case("iceberg", {"iceberg": {"enabled": True}}, is_shared=True),
    Case("by_topic", {"table": "{topic}"}, is_shared=True),
    Case("harmless", {"decode": {"trust_epoch_unit": True}, "staging": {"flush_interval": "1s", "max_percent": 5}}, is_shared=True),
    Case("types", {"types": {"late": "json"}}, {"types": {}}),
    Case("rescue", {"on_error": "rescue"}, {"on_error": "dead_letter"}),
    Case("rescue_fields", {"unknown_fields": "rescue"}, {"unknown_fields": "add"}),
    Case("explode", {"shape": {"explode": "late_items"}}, NO_SHAPE),
    Case("columns", {"shape": {"columns": [{"twice": "id * 2"}]}}, NO_SHAPE),
    Case("where", {"shape": {"where": "id >= 0"}}, NO_SHAPE),
    Case("drop", {"shape": {"drop": ["service"]}}, NO_SHAPE),
    Case("omit_record", {"dead_letters": {"omit_record": True}}, {"dead_letters": {"omit_record": False}}),
    Case("keep_first", {"key": {"columns": ["id"], "keep": "first"}}, NO_KEY),
    Case("change_log", {"envelope": "debezium", "key": {"keep": "all"}}, NO_KEY),
    Case("key", {"key": {"columns": ["id"]}}),
    Case("debezium", {"envelope": "debezium"}),
    Case("by_column_a", {"table": "by_column_{service}"}, is_new=True),
    Case("partitioned", {"partition_by": ["service"]}, is_new=True),
    Case("constraint", {}),
]


class Upgrade:
    def __init__(self, old: Path, new: Path, broker: str, work: Path) -> None:
        self.programs, self.broker, self.work = {"old": old, "new": new}, broker, work
        self.producer = Producer({"bootstrap.servers": broker, "enable.idempotence": True, "enable.metrics.push": False, "log_level": 3})
        self.sent = 0

    def produce(self, is_late: bool = True, explodes: bool = False) -> None:
        """Send each partition a misfit, and records that can be read both as plain ones and as Debezium's."""
        for case in CASES:
            for i in range(self.sent, self.sent + 10 * PARTITIONS):
                row = {"id": i, "service": "a"} | ({"late": str(i)} if is_late else {})
                value = row | {"op": "c", "after": row, "source": {"ts_ms": 1}}
                if is_late and case.name == "explode":
                    value["late_items"] = [i] if explodes else i
                self.producer.produce(case.name, json.dumps(value), json.dumps({"id": i}), i % PARTITIONS)
            for partition in range(PARTITIONS):
                self.producer.produce(case.name, "{cut short", partition=partition)
        self.sent += 10 * PARTITIONS
        self.producer.flush()

    def command(self, release: str, settings: dict[str, dict]) -> list[str | Path]:
        common = {"index": {"columns": "id"}, "staging": {"flush_interval": "1s", "max_age": "5s"}}
        pipelines = [common | {"name": name, "topics": [name], "table": name} | own for name, own in settings.items()]
        config = {"kafka": {"brokers": [self.broker]}, "listen": "127.0.0.1:0", "log": {"format": "json"}, "pipelines": pipelines}
        (self.work / f"{release}.yaml").write_text(json.dumps(config))
        return [self.programs[release], "run", "--config", f"{release}.yaml"]

    @contextmanager
    def replica(self, release: str, settings: dict[str, dict]) -> Iterator[None]:
        path = self.work / f"{release}.log"
        with path.open("w") as log, subprocess.Popen(self.command(release, settings), stderr=log, cwd=self.work) as process:
            try:
                yield
            finally:
                process.terminate()
        entries = [json.loads(line) for line in path.read_text().splitlines() if line.startswith("{")]
        for case in CASES:
            own = [e for e in entries if e["msg"] == "committed" and e["pipeline"].partition("/")[0] == case.name]
            # Indexing the old replica's rows brings in no setting. Anything at all from the old one counts.
            case.commits[release] = [e["version"] for e in own if "version" in e and (release == "old" or e["kind"] != "index")]

    def catch_up(self, release: str, case: Case, settings: dict) -> subprocess.CompletedProcess:
        command = [*self.command(release, {case.name: settings}), "--until-caught-up"]
        return subprocess.run(command, cwd=self.work, capture_output=True, text=True, timeout=120, check=False)

    def run(self, command: str, table: str) -> None:
        subprocess.run([self.programs["new"], command, self.work / table], capture_output=True, text=True, check=True)

    def check_rows(self, case: Case) -> None:
        table = self.work / case.name
        ids = pl.read_delta(str(table), columns=["id"])["id"].sort().to_list() if DeltaTable.is_deltatable(str(table)) else []
        if ids != list(range(self.sent)):
            raise Fault(f"{case.name} has {len(ids)} rows with {len(set(ids))} IDs, of {self.sent} records")

    def await_rows(self, cases: list[Case]) -> None:
        deadline = time.monotonic() + 90
        for case in cases:
            eventually(lambda: self.check_rows(case), deadline)

    def side_by_side(self) -> None:
        existing = [case for case in CASES if not case.is_new]
        self.produce(is_late=False)
        with self.replica("old", {case.name: {} for case in existing}):
            self.await_rows(existing)
            DeltaTable(self.work / "constraint").alter.add_constraint({"counted": "id >= 0"})
            with self.replica("new", {case.name: case.settings for case in CASES}):
                time.sleep(10)  # The group gives it half of the partitions.
                for _ in range(12):
                    self.produce(explodes=True)
                    time.sleep(1)
                self.await_rows(CASES)
        for case in existing:
            went_on = max(case.commits["old"]) > min(case.commits["new"])
            if went_on != case.is_shared:
                raise Fault(f"{case.name} has the commits {case.commits}")
            print(f"ok  {case.name}: {'both replicas wrote' if went_on else 'the old replica stopped, and the new one took its partitions'}")

    def roll_back(self) -> None:
        self.produce()
        for case in CASES:
            ended = self.catch_up("old", case, {})
            is_refused = ended.returncode != 0 and re.search("the table (uses the Delta feature|is partitioned)", ended.stderr)
            if not (ended.returncode == 0 if case.is_shared else is_refused):
                raise Fault(f"{case.name}: the old release ends with {ended.returncode}: {ended.stderr}")
            if case.undo:
                self.catch_up("new", case, case.undo).check_returncode()
        self.produce()
        for case in CASES:
            goes_back = case.is_shared or case.undo
            self.catch_up("old" if goes_back else "new", case, {} if goes_back else case.settings).check_returncode()
            self.check_rows(case)
            if case.name == "iceberg":  # The old release leaves it behind.
                self.run("publish", case.name)
            self.run("verify", case.name)
            print(f"ok  {case.name}: {'the old release carries on' if goes_back else 'the old release stays out'}{' after the undo' if case.undo else ''}")

    def check_letters(self) -> None:
        for case in CASES:
            table = "by_column_.route" if case.name == "by_column_a" else case.name
            letters = pl.read_delta(str(self.work / table / "_dead_letters"), columns=["partition", "offset"])
            if not len(letters) == letters.n_unique() == self.sent // 10:
                raise Fault(f"{case.name} has {len(letters)} dead letters, of {self.sent // 10} misfits")
        print("ok  each misfit is a dead letter once")

    def check_iceberg(self, python: str) -> None:
        table = self.work / "iceberg"
        if json.loads(subprocess.check_output([python, "-c", ICEBERG_READER, table])) != pl.read_delta(str(table), columns=["id", "late"]).sort("id").to_dicts():
            raise Fault("PyIceberg and Polars read different rows")
        print("ok  PyIceberg reads the rows of both releases")

    def check_other_writer(self) -> None:
        table = self.work / "by_column_a"
        write_deltalake(table, pl.read_delta(str(table)).head(1).to_arrow(compat_level=pl.CompatLevel.oldest()), mode="append")
        print("ok  delta-rs appends to a table that keeps the old release out")


def eventually(check: Callable[[], None], deadline: float) -> None:
    while True:
        try:
            return check()
        except Fault:
            if time.monotonic() > deadline:
                raise
            time.sleep(1)


def main() -> None:
    if len(sys.argv) != 4:
        raise SystemExit(__doc__)
    old, new = (Path(program).resolve() for program in sys.argv[1:3])
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen([new, "broker", "--listen", "127.0.0.1:0"], stdout=subprocess.PIPE, text=True) as broker:
        try:
            upgrade = Upgrade(old, new, broker.stdout.readline().strip(), Path(folder))
            upgrade.side_by_side()
            upgrade.roll_back()
            upgrade.check_letters()
            upgrade.check_iceberg(sys.argv[3])
            upgrade.check_other_writer()
        except subprocess.CalledProcessError as failure:
            raise SystemExit(f"{failure}\n{failure.stdout or ''}{failure.stderr or ''}") from None
        finally:
            broker.kill()


if __name__ == "__main__":
    main()
