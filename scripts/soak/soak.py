#!/usr/bin/env python3
"""Run shaping, routing, keys, Iceberg and retention on three replicas that are killed and paused.

    scripts/soak/soak.py QBEAST_INGEST ICEBERG_PYTHON FOLDER [--minutes 60]

It needs Polars, delta-rs and confluent-kafka, and ICEBERG_PYTHON needs PyIceberg. FOLDER must be new, and keeps the
tables, the logs, the samples and the first replica's heap profiles.

Rows expire during the run, so Polars compares each table with a model several times in a row's life. At the end
PyIceberg and `verify` check them too. The first replica is never killed, so that a leak has time to show. A figure is
flat if its average over the last quarter of the run is at most a quarter above that over the second. The first quarter
fills the tables, which takes too long for a run of under 40 minutes to be judged.

Two figures are shown and not judged: the machine's load, which the commit time follows, and the tombstones, which the
heap follows until they begin to expire.
"""

import argparse
import json
import os
import random
import signal
import socket
import statistics
import subprocess
import time
import urllib.request
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import polars as pl
from deltalake import DeltaTable
from workload import Fault, Workload, pipelines

REPLICAS, SAMPLES, GROWTH = 3, 120, 1.25
JUDGED = ["resident_mib", "heap_mib", "goroutines", "open_files", "live_files", "files_on_disk", "commit_ms"]
MIB = 2**20
# After so long, the broker takes a silent replica's partitions away.
SESSION_SECONDS = 45
ICEBERG_READER = """
import sys, pyarrow.parquet
from pyiceberg.table import StaticTable
for table, copy in zip(sys.argv[1::2], sys.argv[2::2]):
    pyarrow.parquet.write_table(StaticTable.from_metadata(table).scan().to_arrow(), copy)
"""


def tombstones(table: Path) -> int:
    """Count those of the newest checkpoint."""
    newest = max(table.glob("_delta_log/*.checkpoint.parquet"), default=None)
    return pl.read_parquet(newest, columns=["remove"])["remove"].count() if newest else 0


class Replica:
    def __init__(self, program: Path, config: Path, number: int) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.address = f"127.0.0.1:{free.getsockname()[1]}"
        self.log = config.with_name(f"replica{number}.log")
        self.command = [program, "run", "--config", config, "--listen", self.address, "--set", f"key_cache.directory={config.parent}/cache{number}"]
        self.wakes_at: float | None = None
        self.start()

    def start(self) -> None:
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self.command, stderr=log)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
        self.wakes_at = None

    def pause(self, seconds: float) -> None:
        self.process.send_signal(signal.SIGSTOP)
        self.wakes_at = time.monotonic() + seconds

    def tend(self) -> None:
        if self.process.poll() is not None:
            raise Fault(f"a replica ended by itself; see {self.log}")
        if self.wakes_at and self.wakes_at < time.monotonic():
            self.process.send_signal(signal.SIGCONT)
            self.wakes_at = None

    def get(self, route: str) -> bytes:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{self.address}{route}", timeout=60) as answer:
            return answer.read()

    def metrics(self) -> Counter[str]:
        """Return the sum of each metric over its labels."""
        sums = Counter[str]()
        for line in self.get("/metrics").decode().splitlines():
            if not line.startswith("#"):
                series, value = line.rsplit(" ", 1)
                sums[series.partition("{")[0].removeprefix("qbeast_ingest_")] += float(value)
        return sums


class Soak:
    def __init__(self, args: argparse.Namespace, processes: ExitStack) -> None:
        self.args, self.seconds, self.lake = args, args.minutes * 60, args.folder / "lake"
        self.max_age = max(int(self.seconds / 12), 200)
        broker = processes.enter_context(subprocess.Popen([args.program, "broker", "--listen", "127.0.0.1:0"], stdout=subprocess.PIPE, text=True))
        processes.callback(broker.kill)
        address = broker.stdout.readline().strip()
        self.workload = Workload(address, self.lake, self.max_age, args.seed)
        self.workload.produce(200)
        self.workload.producer.flush()
        settings = {"kafka": {"brokers": [address], "group_protocol": args.group_protocol}, "memory_limit": "512MiB", "profiling": True}
        config = args.folder / "ingest.yaml"
        config.write_text(json.dumps(settings | {"pipelines": pipelines(self.lake, self.max_age)}, indent=2))
        self.replicas = []
        for number in range(REPLICAS):
            self.replicas.append(Replica(args.program, config, number))
            processes.callback(self.replicas[-1].kill)
        self.dice, self.faults = random.Random(args.seed), Counter[str]()
        self.samples: list[dict[str, float]] = []
        self.last_metrics = Counter[str]()
        self.started = time.monotonic()

    def elapsed(self) -> float:
        return time.monotonic() - self.started

    def run(self) -> None:
        periods = {self.disturb: 40, self.sample: max(self.seconds / SAMPLES, 10), self.audit: self.max_age / 4}
        due = dict.fromkeys(periods, 30.0)
        while self.elapsed() < self.seconds:
            self.workload.produce(int(self.elapsed() * self.args.rate))
            self.wait(0.25)
            for chore, period in periods.items():
                if due[chore] < self.elapsed() and not (chore == self.sample and self.replicas[0].wakes_at):
                    chore()
                    due[chore] = self.elapsed() + period * self.dice.uniform(0.5, 1.5)

    def wait(self, seconds: float) -> None:
        time.sleep(seconds)
        for replica in self.replicas:
            replica.tend()

    def disturb(self) -> None:
        replica = self.dice.choice(self.replicas)
        if replica is self.replicas[0] or self.dice.random() < 0.3:
            self.faults["pauses"] += 1
            replica.pause(self.dice.uniform(1, 10) + (SESSION_SECONDS if self.dice.random() < 0.25 else 0))
        else:
            self.faults["kills"] += 1
            replica.kill()
            replica.start()

    def audit(self) -> None:
        for table in self.workload.tables.values():
            table.audit()

    def sample(self) -> None:
        # The collection that comes with the profile leaves only what is live in the heap.
        (self.args.folder / f"heap{len(self.samples):03}.pprof").write_bytes(self.replicas[0].get("/debug/pprof/heap?gc=1"))
        now = self.replicas[0].metrics()
        if now["pipeline_stopped"]:
            raise Fault(f"a pipeline has stopped; see {self.replicas[0].log}")
        since, self.last_metrics = now - self.last_metrics, now
        sample = {
            "seconds": self.elapsed(),
            "resident_mib": now["process_resident_memory_bytes"] / MIB,
            "heap_mib": now["go_memstats_heap_alloc_bytes"] / MIB,
            "goroutines": now["go_goroutines"],
            "open_files": now["process_open_fds"],
            "live_files": sum(len(DeltaTable(table.path).file_uris()) for table in self.workload.tables.values()),
            "files_on_disk": sum(len(files) for _, _, files in os.walk(self.lake)),
            "tombstones": sum(tombstones(table.path) for table in self.workload.tables.values()),
            "load": os.getloadavg()[0],
        }
        if commits := since["commit_duration_seconds_count"]:
            sample["commit_ms"] = 1000 * since["commit_duration_seconds_sum"] / commits
        self.samples.append(sample)
        with (self.args.folder / "samples.jsonl").open("a") as samples:
            print(json.dumps({name: round(value, 1) for name, value in sample.items()}), file=samples)

    def drain(self) -> None:
        """The replicas themselves must catch up, and publish: no fresh process mends what they left."""
        self.workload.producer.flush()
        while behind := [table for table in self.workload.tables.values() if table.is_behind()]:
            if self.elapsed() > self.seconds + 4 * SESSION_SECONDS:
                raise Fault(f"{behind[0].path.name} does not catch up")
            self.wait(2)
            self.audit()
        while any(replica.wakes_at for replica in self.replicas):
            self.wait(1)
        self.wait(SESSION_SECONDS + 15)  # A killed replica may have been the one that publishes.
        for replica in self.replicas:
            replica.process.terminate()
        for replica in self.replicas:
            if replica.process.wait(30) != 0:
                raise Fault(f"a replica did not stop cleanly; see {replica.log}")

    def check_rows(self) -> None:
        self.audit()
        copies = {self.args.folder / f"{name}.iceberg.parquet": table for name, table in self.workload.tables.items()}
        subprocess.run([self.args.iceberg_python, "-c", ICEBERG_READER, *(path for copy, t in copies.items() for path in (t.path, copy))], check=True)
        for copy, table in copies.items():
            table.compare("PyIceberg", pl.read_parquet(copy))
            verified = subprocess.run([self.args.program, "verify", table.path], capture_output=True, text=True, check=False)
            if verified.returncode != 0:
                raise Fault(verified.stdout + verified.stderr)
            print(f"ok    {table.path.name}: {len(table.rows)} rows after {table.changes} changes, at version {DeltaTable(table.path).version()}")
        letters = pl.read_delta(str(self.lake / "events/_dead_letters")).select("partition", "offset").rows()
        if sorted(letters) != sorted(self.workload.misfits):
            raise Fault(f"there are {len(letters)} dead letters, and they are not those of the {len(self.workload.misfits)} misfits")
        print(f"ok    {len(letters)} dead letters")

    def is_flat(self, figure: str) -> bool:
        quarters = [[s[figure] for s in self.samples if figure in s and int(4 * s["seconds"] / self.seconds) == q] for q in range(4)]
        average = statistics.median if figure == "commit_ms" else statistics.mean  # A pause can fall inside a commit.
        averages = [average(values) if values else float("nan") for values in quarters]
        is_judged, is_flat = figure in JUDGED and self.seconds >= 12 * self.max_age, averages[3] <= GROWTH * averages[1]
        verdict = "-" if not is_judged else "flat" if is_flat else "GROWS"
        print(f"{verdict:5} {figure:14} by quarter: {'  '.join(f'{value:8.1f}' for value in averages)}")
        return is_flat or not is_judged


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", type=lambda path: Path(path).resolve())
    parser.add_argument("iceberg_python")
    parser.add_argument("folder", type=lambda path: Path(path).resolve())
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--rate", type=int, default=200, help="records a second")
    parser.add_argument("--group-protocol", choices=["classic", "consumer"], default="classic")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    args.folder.mkdir(parents=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as processes:
        soak = Soak(args, processes)
        soak.run()
        print(f"{soak.workload.sent} records in {args.minutes:g} minutes, with {soak.faults['kills']} kills and {soak.faults['pauses']} pauses")
        growing = [figure for figure in [*JUDGED, "tombstones", "load"] if not soak.is_flat(figure)]
        soak.drain()
        soak.check_rows()
    print(f"the soak took {sum(os.times()[:4]) / soak.elapsed():.0%} of a core")
    if growing:
        raise SystemExit(f"not flat: {', '.join(growing)}")


if __name__ == "__main__":
    main()
