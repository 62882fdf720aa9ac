#!/usr/bin/env python3
"""Run the benchmark beside the peer, alternating, and print the medians as JSON.

Run it with the Python of the tools' environment.yml, on an otherwise idle machine.
Arguments after -- go to `qbeast-ingest run`, and override the benchmark's settings.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SETTINGS = ["--columns-to-index", "user_id,price,event_time", "--cube-size", "50000", "--staging-size", "16MiB"]

Figures = dict[str, float]


def tool(args: argparse.Namespace, name: str, *arguments: object) -> list[str]:
    return [sys.executable, str(args.tools / name), *map(str, arguments)]


def table_mib(table: Path) -> float:
    return round(sum(f.stat().st_size for f in table.glob("*.parquet")) / 2**20, 1)


def measure(command: list[str | Path], env: dict[str, str] | None = None) -> Figures:
    start = time.monotonic()
    process = subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    wall = time.monotonic() - start
    if status:
        raise SystemExit("qbeast-ingest failed")
    return {"wall_s": round(wall, 2), "cpu_s": round(usage.ru_utime + usage.ru_stime, 2), "peak_mib": usage.ru_maxrss // 1024}


def catch_up(binary: Path, broker: str, table: Path, flags: list[str]) -> Figures:
    command = [binary, "run", "--brokers", broker, "--topic", "events", "--table", table, "--listen", "127.0.0.1:0"]
    return measure([*command, "--until-caught-up", "--set", "log.level=warn", *SETTINGS, *flags])


def run_ours(args: argparse.Namespace, binary: Path, broker: str, table: Path) -> Figures:
    return {**catch_up(binary, broker, table, args.flags), "table_mib": table_mib(table)}


def run_peer(args: argparse.Namespace, broker: str, table: Path) -> Figures:
    command = tool(args, "peer.py", "--brokers", broker, "--topic", "events", "--table", table, "--rows", args.rows)
    return {**json.loads(subprocess.check_output(command)), "table_mib": table_mib(table)}


def build(work: Path) -> Path:
    binary = work / "qbeast-ingest"
    subprocess.run(["go", "build", "-o", binary, "./cmd/qbeast-ingest"], cwd=ROOT, check=True)
    return binary


@contextmanager
def filled_broker(args: argparse.Namespace, binary: Path) -> Iterator[str]:
    """Yield the address of a broker that has the benchmark's events."""
    with subprocess.Popen([binary, "broker", "--listen", "127.0.0.1:0"], stdout=subprocess.PIPE, text=True) as broker:
        try:
            address = broker.stdout.readline().strip()
            with subprocess.Popen(tool(args, "events.py", args.rows), stdout=subprocess.PIPE) as events:
                subprocess.run(tool(args, "produce.py", "--brokers", address, "--topic", "events"), stdin=events.stdout, check=True)
            yield address
        finally:
            broker.terminate()


def medians_of(runs: dict[str, list[Figures]]) -> dict[str, Figures]:
    return {name: {key: statistics.median(r[key] for r in results) for key in results[0]} for name, results in runs.items()}


def compare(args: argparse.Namespace, work: Path, binary: Path, broker: str) -> None:
    runs: dict[str, list[Figures]] = {"ours": [], "peer": []}
    for _ in range(args.runs):
        for name in runs:
            shutil.rmtree(work / name, ignore_errors=True)
            runs[name].append(run_ours(args, binary, broker, work / name) if name == "ours" else run_peer(args, broker, work / name))
            print(name, runs[name][-1], file=sys.stderr)
    medians = medians_of(runs)
    print(json.dumps({**medians, "speedup": round(medians["peer"]["wall_s"] / medians["ours"]["wall_s"], 2)}), flush=True)
    subprocess.run(tool(args, "audit.py", work / "ours", "--alone", "--seq", args.rows, "--layout", SETTINGS[1]), check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tools", type=Path, help="folder with events.py, produce.py, peer.py and audit.py")
    parser.add_argument("--rows", type=int, default=4_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("flags", nargs="*")
    args = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        binary = build(work)
        with filled_broker(args, binary) as broker:
            compare(args, work, binary, broker)


if __name__ == "__main__":
    main()
