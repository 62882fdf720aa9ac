"""The pipelines of the soak, their records, and the rows that each table should have."""

import json
import random
import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl
from confluent_kafka import Producer
from deltalake import DeltaTable

PARTITIONS, KEYS = 4, 5000
SERVICES, SHOP = ["cart", "search"], ["shop.customers", "shop.stock"]
# Each table has these columns, whatever else it has. A row is their values, with the time in milliseconds.
COLUMNS = ["id", "at", "note"]
Row = tuple[int, int, str | None]


class Fault(Exception):
    """The product did something wrong."""


def pipelines(lake: Path, max_age: int) -> list[dict]:
    """Keys rule out routing by a column, so no one pipeline can have everything."""
    brief = f"interval {max_age // 2} seconds"
    common = {
        "types": {"at": "timestamp(ms)"},
        "index": {"columns": "id,at", "cube_size": 2000},
        "staging": {"max_age": f"{max_age // 5}s"},
        "retention": {"column": "at", "max_age": f"{max_age}s"},
        "iceberg": {"enabled": True, "max_snapshots": 20},
        "table_properties": {"delta.deletedFileRetentionDuration": brief, "delta.logRetentionDuration": brief},
    }
    events = {"explode": "items", "columns": [{"id": "items.id"}, {"note": "upper(items.kind)"}], "where": "note <> 'PING'", "drop": ["email"]}
    logs = {"columns": [{"service": "lower(origin.service)"}]}
    orders = {"columns": [{"note": "concat(state, '!')"}]}
    own = [
        {"topics": ["events"], "table": f"{lake}/events", "shape": events, "on_error": "rescue", "types": {"at": "timestamp(ms)", "price": "long"}},
        {"topics": ["logs"], "table": f"{lake}/logs_{{service}}", "shape": logs, "name": "logs"},
        {"topics": ["orders"], "table": f"{lake}/orders", "shape": orders, "key": {"columns": ["id"], "order_by": "at", "delete_when": "state = 'void'"}},
        {"topic_pattern": r"shop\..*", "table": f"{lake}/{{topic}}", "envelope": "debezium", "name": "shop"},
    ]
    return [common | pipeline for pipeline in own]


@dataclass
class Table:
    """A model of a table, which follows the offsets that the real one has committed."""

    path: Path
    topic: str
    max_age: int
    # For each partition, the changes that the table has yet to commit: an offset, an ID, and its new row or None.
    pending: dict[int, deque[tuple[int, int, Row | None]]] = field(default_factory=lambda: defaultdict(deque))
    rows: dict[int, Row] = field(default_factory=dict)
    unseen: set[int] = field(default_factory=set)
    changes: int = 0

    def is_behind(self) -> bool:
        return any(self.pending.values())

    def follow(self) -> DeltaTable:
        delta = DeltaTable(self.path)
        for partition, changes in self.pending.items():
            committed = delta.transaction_version(f"qbeast-ingest/{self.topic}/{partition}")
            while changes and committed is not None and changes[0][0] <= committed:
                _, key, row = changes.popleft()
                self.changes += 1
                self.rows.pop(key, None)
                if row:
                    self.rows[key] = row
                    self.unseen.add(key)
        return delta

    def audit(self) -> None:
        """Read the table with Polars, since delta-rs's SQL can misapply deletion vectors."""
        delta = self.follow()
        waiting = [row[1] / 1000 for changes in self.pending.values() for _, _, row in changes if row]
        if waiting and min(waiting) < time.time() - self.max_age:
            raise Fault(f"{self.path.name} has stalled: a record has waited for {time.time() - min(waiting):.0f} s")
        found = self.compare("Polars", pl.read_delta(delta))
        self.rows, self.unseen = {row[0]: row for row in found}, set()

    def compare(self, reader: str, frame: pl.DataFrame) -> Iterable[Row]:
        """A row may be absent only if it has expired, and an earlier audit has seen it."""
        found = Counter(frame.select(COLUMNS).with_columns(pl.col("at").dt.epoch("ms")).iter_rows())
        expired = (time.time() - self.max_age) * 1000
        faults = {
            "repeated": [row for row, count in found.items() if count > 1],
            "unexpected": [row for row in found if self.rows.get(row[0]) != row],
            "missing": [row for row in self.rows.values() if row not in found and (row[1] > expired or row[0] in self.unseen)],
            "long expired": [row for row in found if row[1] < expired - self.max_age * 1000],
        }
        for kind, rows in faults.items():
            if rows:
                raise Fault(f"{reader} finds {len(rows)} {kind} rows in {self.path.name}, such as {rows[:3]}")
        return found


class Workload:
    def __init__(self, broker: str, lake: Path, max_age: int, seed: int) -> None:
        self.producer = Producer({"bootstrap.servers": broker, "linger.ms": 100, "enable.idempotence": True, "enable.metrics.push": False})
        topics = {"events": "events", "orders": "orders"} | {f"logs_{s}": "logs" for s in SERVICES} | {topic: topic for topic in SHOP}
        self.tables = {name: Table(lake / name, topic, max_age) for name, topic in topics.items()}
        self.dice, self.sent, self.ends = random.Random(seed), 0, Counter[tuple[str, int]]()
        self.misfits: list[tuple[int, int]] = []

    def produce(self, total: int) -> None:
        """Send records until there have been so many."""
        while self.sent < total:
            self.sent += 1
            self.dice.choice([self.event, self.log, self.order, self.change])(int(time.time() * 1000))
        self.producer.poll(0)

    def send(self, table: str, key: int, value: dict | str | None, changes: dict[int, Row | None]) -> tuple[int, int]:
        topic, partition = self.tables[table].topic, key % PARTITIONS
        self.producer.produce(topic, json.dumps(value) if isinstance(value, dict) else value, json.dumps({"id": key}), partition)
        offset = self.ends[topic, partition]
        self.ends[topic, partition] += 1
        self.tables[table].pending[partition].extend((offset, *change) for change in changes.items())
        return partition, offset

    def event(self, at: int) -> None:
        if self.dice.random() < 0.002:
            self.misfits.append(self.send("events", self.sent, "{cut short", {}))
            return
        items = [{"id": self.sent * 4 + i, "kind": self.dice.choice(["view", "buy", "ping"])} for i in range(self.dice.randrange(4))]
        value = {"at": at, "items": items, "email": "someone@example.com", "price": "free" if self.dice.random() < 0.05 else self.sent % 997}
        self.send("events", self.sent, value, {i["id"]: (i["id"], at, i["kind"].upper()) for i in items if i["kind"] != "ping"})

    def log(self, at: int) -> None:
        service, row = self.dice.choice(SERVICES), (self.sent, at, f"line {self.sent}")
        self.send(f"logs_{service}", self.sent, dict(zip(COLUMNS, row), origin={"service": service.title()}), {self.sent: row})

    def order(self, at: int) -> None:
        key, state = self.dice.randrange(KEYS), self.dice.choice(["new", "paid", "sent", "done", "void"])
        self.send("orders", key, {"id": key, "at": at, "state": state}, {key: None if state == "void" else (key, at, f"{state}!")})

    def change(self, at: int) -> None:
        topic, key = self.dice.choice(SHOP), self.dice.randrange(KEYS)
        row = (key, at, f"version {self.sent}")
        image, envelope = dict(zip(COLUMNS, row)), {"before": None, "after": None, "source": {"ts_ms": at}, "ts_ms": at}
        if self.dice.random() < 0.1:
            self.send(topic, key, envelope | {"op": "d", "before": image}, {key: None})
            self.send(topic, key, None, {})
        else:
            self.send(topic, key, envelope | {"op": "u", "after": image}, {key: row})
