#!/usr/bin/env python3
"""Measure keyed tables with changes.py's workload. Each case fails unless its table is exactly the expected one.

  backlog  the whole stream, in turn with appending the same records, and once with delta-rs's merge
  steady   a snapshot, a restart with a cold cache, and then changes at a steady rate
  chaos    three replicas that are killed, paused and have their caches deleted

Run it as compare.py.
"""

import argparse
import json
import random
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
from compare import build, measure, medians_of, tool
from confluent_kafka import Producer
from deltalake import DeltaTable, QueryBuilder, write_deltalake

TOPIC, PARTITIONS = "orders", 4
KEYED = ["--envelope", "debezium"]


class Bench:
    """Each case is the method of its name."""

    def __init__(self, args: argparse.Namespace, work: Path, processes: ExitStack) -> None:
        sys.path.append(str(args.tools))
        import changes

        self.args, self.work, self.processes, self.workload = args, work, processes, changes
        self.binary, self.table = args.binary or build(work), work / "orders"
        broker = self.spawn([self.binary, "broker", "--listen", "127.0.0.1:0"], stdout=subprocess.PIPE, text=True)
        self.broker = broker.stdout.readline().strip()

    def spawn(self, command: list[str | Path], **options: object) -> subprocess.Popen:
        process = self.processes.enter_context(subprocess.Popen(command, **options))
        self.processes.callback(process.kill)
        return process

    def produce(self, changes: int, *flags: object) -> None:
        command = tool(self.args, "changes.py", "--brokers", self.broker, "--topic", TOPIC, "--keys", self.args.keys, "--changes", changes, *flags)
        subprocess.run(command, check=True)

    def daemon(self, table: Path, *flags: str) -> list[str | Path]:
        common = ["--listen", "127.0.0.1:0", "--set", "log.level=error", "--flush-interval", f"{self.args.flush_interval}s"]
        return [self.binary, "run", "--brokers", self.broker, "--topic", TOPIC, "--table", table, *common, *flags, *self.args.flags]

    def check(self, table: Path, stream: pl.DataFrame, audits: bool = True) -> None:
        columns = self.workload.COLUMNS
        expected = stream.unique("id", keep="last").filter(~pl.col("deleted")).select(columns).sort("id")
        sql = QueryBuilder().register("t", DeltaTable(table))
        if self.args.one_thread:
            sql.execute("SET datafusion.execution.target_partitions = 1").read_all()
        by_sql = pl.from_arrow(pa.table(sql.execute("SELECT * FROM t").read_all()))
        for reader, rows in {"delta-rs": by_sql, "Polars": pl.read_delta(str(table))}.items():
            if rows.columns != columns or not rows.sort("id").cast(expected.schema).equals(expected):
                extra, missing = rows.join(expected, columns, "anti"), expected.join(rows, columns, "anti")
                raise SystemExit(f"{reader} reads {len(rows)} rows of {len(expected)}. It has {extra}, and lacks {missing}")
        subprocess.run([self.binary, "verify", table], check=True)
        if audits:
            subprocess.run(tool(self.args, "audit.py", table, "--alone"), check=True)

    def stream(self) -> pl.DataFrame:
        return self.workload.stream(self.args.keys, self.args.changes, 1)

    def backlog(self) -> None:
        self.produce(self.args.changes)
        cases, runs = {"append": ["--columns-to-index", "ts_ms"], "keyed": KEYED}, {"append": [], "keyed": []}
        for _ in range(self.args.runs):
            for name, flags in cases.items():
                shutil.rmtree(self.work / name, ignore_errors=True)
                runs[name].append(measure(self.daemon(self.work / name, "--until-caught-up", *flags)))
        medians, stream = medians_of(runs), self.stream()
        flushes = sum(commit["operation"] == "MERGE" for commit in DeltaTable(self.work / "keyed").history())
        ratio = round(medians["keyed"]["wall_s"] / medians["append"]["wall_s"], 2)
        print(json.dumps({**medians, "ratio": ratio, "flushes": flushes, "merge_s": self.merge(stream, flushes)}), flush=True)
        self.check(self.work / "keyed", stream)

    def merge(self, stream: pl.DataFrame, batches: int) -> float:
        """Time only delta-rs's merges. It is given batches that are decoded and have one row for each key."""
        table, columns, took = self.work / "merged", self.workload.COLUMNS, 0.0
        write_deltalake(table, stream.select(columns).head(0).to_arrow(compat_level=pl.CompatLevel.oldest()))
        values = {name: f"s.{name}" for name in columns}
        for batch in stream.iter_slices(-(-len(stream) // batches)):
            source, start = batch.unique("id", keep="last").to_arrow(compat_level=pl.CompatLevel.oldest()), time.monotonic()
            merge = DeltaTable(table).merge(source, "t.id = s.id", "s", "t").when_matched_delete("s.deleted")
            merge.when_matched_update(values).when_not_matched_insert(values, "NOT s.deleted").execute()
            took += time.monotonic() - start
        return round(took, 2)

    def send(self, changes: pl.DataFrame, sent: list[list[float]]) -> None:
        """Send changes at the rate, and note when each offset of each partition was produced."""
        producer, start = Producer({"bootstrap.servers": self.broker, "linger.ms": 5, "compression.type": "lz4", "enable.idempotence": True, "enable.metrics.push": False}), time.time()
        for tick, chunk in enumerate(changes.iter_slices(max(self.args.rate // 10, 1))):
            time.sleep(max(start + tick / 10 - time.time(), 0))
            for key, deleted, value in zip(chunk["id"], chunk["deleted"], self.workload.envelopes(chunk, self.args.keys)):
                for record in [value, None] if deleted else [value]:
                    self.workload.send(producer, TOPIC, key % PARTITIONS, key, record)
                    sent[key % PARTITIONS].append(time.time())
            producer.poll(0)
        producer.flush()

    def commits(self) -> list[tuple[float, dict[int, int]]]:
        """When each commit became visible, and the offsets that it moved."""
        commits = []
        for path in sorted((self.table / "_delta_log").glob("*.json")):
            txns = [action["txn"] for action in map(json.loads, path.read_text().splitlines()) if "txn" in action]
            offsets = {int(t["appId"].rsplit("/", 1)[1]): t["version"] for t in txns if t["appId"][-1].isdigit()}
            commits.append((path.stat().st_ctime, offsets))
        return commits

    def steady(self) -> None:
        self.produce(0)
        snapshot = measure(self.daemon(self.table, "--until-caught-up", *KEYED))
        stream, sent = self.stream(), [[] for _ in range(PARTITIONS)]
        first = {p: len(range(p, self.args.keys, PARTITIONS)) for p in range(PARTITIONS)}
        self.send(stream.slice(self.args.keys, self.args.rate), sent)
        cold = measure(self.daemon(self.table, "--until-caught-up", *KEYED))
        del cold["peak_mib"]  # A child's starts at that of its parent, which now holds the whole stream.
        print(json.dumps({"snapshot": snapshot, "cold_commit": cold}), flush=True)

        daemon, started = self.spawn(self.daemon(self.table, *KEYED)), time.time()
        sender = threading.Thread(target=self.send, args=(stream.slice(self.args.keys + self.args.rate), sent))
        sender.start()
        while sender.is_alive():
            sender.join(self.args.changes / self.args.rate / 20)
            report = json.loads(subprocess.check_output([self.binary, "inspect", self.table, "--json"]))
            files = {area: report[area]["files"] for area in ("staged", "indexed")}
            print(json.dumps({"at_s": round(time.time() - started), **files, "dead_percent": round(report["key"]["deadPercent"], 1)}), flush=True)
        time.sleep(3 * self.args.flush_interval)
        status = Path(f"/proc/{daemon.pid}/status").read_text()
        daemon.terminate()
        daemon.wait()

        waits, done = [], dict(first)
        for at, offsets in self.commits():
            for p, last in offsets.items():
                waits += [at - t for t in sent[p][done[p] - first[p] : max(last + 1 - first[p], 0)] if t > started]
                done[p] = max(done[p], last + 1)
        figures = {"median_s": statistics.median(waits), "p99_s": np.percentile(waits, 99), "longest_s": max(waits)}
        peak = int(status.split("VmHWM:")[1].split()[0]) // 1024
        print(json.dumps({name: round(value, 2) for name, value in figures.items()} | {"peak_mib": peak}), flush=True)
        self.check(self.table, stream, audits=False)

    def chaos(self) -> None:
        def start(i: int) -> subprocess.Popen:
            settings = [f"key_cache.directory={self.work}/cache{i}", "kafka.session_timeout=6s", "staging.max_age=5s", "index.cube_size=50000"]
            return self.spawn(self.daemon(self.table, *KEYED, *(word for s in settings for word in ("--set", s))))

        self.produce(0)
        stream, dice, faults = self.stream(), random.Random(1), {"kill": 0, "pause": 0, "cache": 0}
        replicas = [start(i) for i in range(3)]
        sender = threading.Thread(target=self.send, args=(stream.slice(self.args.keys), [[] for _ in range(PARTITIONS)]))
        sender.start()
        while sender.is_alive():
            sender.join(dice.uniform(1, 5))
            i, fault = dice.randrange(3), dice.choice(list(faults))
            faults[fault] += 1
            if replicas[i].poll() is not None:
                raise SystemExit("a replica ended by itself")
            if fault == "kill":
                replicas[i].kill()
                replicas[i] = start(i)
            elif fault == "pause":
                replicas[i].send_signal(signal.SIGSTOP)
                threading.Timer(dice.uniform(0.5, 10), replicas[i].send_signal, [signal.SIGCONT]).start()
            else:
                shutil.rmtree(self.work / f"cache{i}", ignore_errors=True)
        for replica in replicas:
            replica.kill()
        measure(self.daemon(self.table, "--until-caught-up", "--group", "last", *KEYED))
        operations = [commit["operation"] for commit in DeltaTable(self.table).history()]
        print(json.dumps(faults | {name: operations.count(name) for name in sorted(set(operations))}), flush=True)
        self.check(self.table, stream)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tools", type=Path, help="folder with changes.py and audit.py")
    parser.add_argument("case", choices=["backlog", "steady", "chaos"])
    parser.add_argument("--keys", type=int, default=1_000_000)
    parser.add_argument("--changes", type=int, default=2_000_000)
    parser.add_argument("--rate", type=int, default=5000, help="changes a second, for steady and chaos")
    parser.add_argument("--flush-interval", type=int, default=10, help="in seconds")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--one-thread", action="store_true", help="for delta-rs, whose threads can misapply deletion vectors")
    parser.add_argument("--binary", type=Path, help="in place of building one")
    parser.add_argument("flags", nargs="*")
    args = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as work, ExitStack() as processes:
        getattr(Bench(args, Path(work), processes), args.case)()


if __name__ == "__main__":
    main()
