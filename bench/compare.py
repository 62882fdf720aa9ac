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
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SETTINGS = ["--columns-to-index", "user_id,price,event_time", "--cube-size", "50000", "--staging-size", "16MiB"]


def tool(args: argparse.Namespace, name: str, *arguments: object) -> list[str]:
    return [sys.executable, str(args.tools / name), *map(str, arguments)]


def table_mib(table: Path) -> float:
    return round(sum(f.stat().st_size for f in table.glob("*.parquet")) / 2**20, 1)


def run_ours(args: argparse.Namespace, binary: Path, broker: str, table: Path) -> dict[str, float]:
    command = [binary, "run", "--brokers", broker, "--topic", "events", "--table", table, "--listen", "127.0.0.1:0"]
    start = time.monotonic()
    process = subprocess.Popen([*command, "--until-caught-up", "--set", "log.level=warn", *SETTINGS, *args.flags])
    _, status, usage = os.wait4(process.pid, 0)
    wall = time.monotonic() - start
    if status:
        raise SystemExit("qbeast-ingest failed")
    return {
        "wall_s": round(wall, 2),
        "cpu_s": round(usage.ru_utime + usage.ru_stime, 2),
        "peak_mib": usage.ru_maxrss // 1024,
        "table_mib": table_mib(table),
    }


def run_peer(args: argparse.Namespace, broker: str, table: Path) -> dict[str, float]:
    command = tool(args, "peer.py", "--brokers", broker, "--topic", "events", "--table", table, "--rows", args.rows)
    return {**json.loads(subprocess.check_output(command)), "table_mib": table_mib(table)}


def compare(args: argparse.Namespace, work: Path, binary: Path, broker: str) -> None:
    with subprocess.Popen(tool(args, "events.py", args.rows), stdout=subprocess.PIPE) as events:
        subprocess.run(tool(args, "produce.py", "--brokers", broker, "--topic", "events"), stdin=events.stdout, check=True)
    runs: dict[str, list[dict[str, float]]] = {"ours": [], "peer": []}
    for _ in range(args.runs):
        for name in runs:
            shutil.rmtree(work / name, ignore_errors=True)
            runs[name].append(run_ours(args, binary, broker, work / name) if name == "ours" else run_peer(args, broker, work / name))
            print(name, runs[name][-1], file=sys.stderr)
    medians = {name: {key: statistics.median(r[key] for r in results) for key in results[0]} for name, results in runs.items()}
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
        binary = work / "qbeast-ingest"
        subprocess.run(["go", "build", "-o", binary, "./cmd/qbeast-ingest"], cwd=ROOT, check=True)
        with subprocess.Popen([binary, "broker", "--listen", "127.0.0.1:0"], stdout=subprocess.PIPE, text=True) as broker:
            try:
                compare(args, work, binary, broker.stdout.readline().strip())
            finally:
                broker.terminate()


if __name__ == "__main__":
    main()
