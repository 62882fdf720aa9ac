#!/usr/bin/env python3
"""Run cases beside the plain benchmark, alternating, and print a table of the medians.

  baseline  the plain benchmark with another binary, such as the last release
  shape     a filter, two derived columns and a drop
  route     200 tables, which all get rows in every flush
  iceberg   the table is published as Iceberg too, by its path
  load      the same rows from 200 gzipped files, with the files and the table on the `minio` of the PATH

Run it as compare.py. A run counts only if its tables have the right number of rows.
"""

import argparse
import gzip
import itertools
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from compare import SETTINGS, Figures, build, catch_up, filled_broker, measure, medians_of, tool
from deltalake import DeltaTable
from pyarrow.fs import S3FileSystem

TABLES = FILES = 200
FILTERED = "remove_from_cart"
SHAPE = [
    f"shape.where=event_type <> '{FILTERED}'",
    "shape.columns.day=CAST(event_time AS DATE)",
    "shape.columns.label=upper(brand)",
    "shape.drop=category_id",
]
ROUTE = [f"shape.columns.shard=user_id % {TABLES}"]
KEY, SECRET, REGION = "qbeast", "qbeast-secret", "us-east-1"


def sets(settings: list[str]) -> list[str]:
    return [word for setting in settings for word in ("--set", setting)]


def events(args: argparse.Namespace) -> Iterator[bytes]:
    with subprocess.Popen(tool(args, "events.py", args.rows), stdout=subprocess.PIPE) as process:
        yield from process.stdout


def expect_rows(want: int, tables: list[DeltaTable]) -> None:
    got = sum(sum(table.get_add_actions().column("num_records").to_pylist()) for table in tables)
    if got != want:
        raise SystemExit(f"{len(tables)} tables have {got} rows, not {want}")


def await_success(url: str) -> None:
    for _ in range(600):
        with suppress(OSError), urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url):
            return
        time.sleep(0.1)
    raise SystemExit(f"{url} does not answer")


@contextmanager
def filled_minio(args: argparse.Namespace, folder: Path) -> Iterator[str]:
    """Yield the URL of a MinIO that has the benchmark's events under s3://lake/raw."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET}
    command = ["minio", "server", folder / "data", "--address", address, "--quiet"]
    with subprocess.Popen(command, env=env | {"MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}, stdout=sys.stderr) as minio:
        try:
            url = f"http://{address}"
            await_success(f"{url}/minio/health/cluster")
            s3 = S3FileSystem(access_key=KEY, secret_key=SECRET, region=REGION, endpoint_override=url, allow_bucket_creation=True)
            s3.create_dir("lake")
            lines = events(args)
            for i in range(FILES):
                count = args.rows * (i + 1) // FILES - args.rows * i // FILES
                with s3.open_output_stream(f"lake/raw/{i:03}.json.gz", compression=None) as file:
                    file.write(gzip.compress(b"".join(itertools.islice(lines, count)), compresslevel=6))
            yield url
        finally:
            minio.terminate()


class Cases:
    """Each case is the method of its name, which runs it once into a new folder."""

    def __init__(self, args: argparse.Namespace, work: Path, servers: ExitStack) -> None:
        self.args = args
        self.flags = ["--memory-limit", args.memory_limit]
        self.binary = args.binary or build(work)
        self.broker = servers.enter_context(filled_broker(args, self.binary))
        if "shape" in args.cases:
            self.kept = sum(FILTERED.encode() not in line for line in events(args))
        if "load" in args.cases:
            self.minio = servers.enter_context(filled_minio(args, work / "minio"))

    def into_one_table(self, binary: Path, table: Path, settings: list[str], rows: int) -> Figures:
        figures = catch_up(binary, self.broker, table, self.flags + sets(settings))
        expect_rows(rows, [DeltaTable(table)])
        return figures

    def plain(self, folder: Path) -> Figures:
        return self.into_one_table(self.binary, folder, [], self.args.rows)

    def baseline(self, folder: Path) -> Figures:
        return self.into_one_table(self.args.baseline, folder, [], self.args.rows)

    def shape(self, folder: Path) -> Figures:
        return self.into_one_table(self.binary, folder, SHAPE, self.kept)

    def route(self, folder: Path) -> Figures:
        figures = catch_up(self.binary, self.broker, folder / "events_{shard}", self.flags + sets(ROUTE))
        expect_rows(self.args.rows, [DeltaTable(folder / f"events_{shard}") for shard in range(TABLES)])
        return figures

    def iceberg(self, folder: Path) -> Figures:
        figures = self.into_one_table(self.binary, folder, ["iceberg.enabled=true"], self.args.rows)
        newest = (folder / "metadata/version-hint.text").read_text()
        summary = json.loads((folder / f"metadata/v{newest}.metadata.json").read_text())["snapshots"][-1]["summary"]
        if int(summary["total-records"]) != self.args.rows:
            raise SystemExit(f"the Iceberg table has {summary['total-records']} rows, not {self.args.rows}")
        return figures

    def load(self, folder: Path) -> Figures:
        table = f"s3://lake/{folder.name}"
        env = {"AWS_ENDPOINT_URL": self.minio, "AWS_REGION": REGION, "AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}
        command = [self.binary, "load", table, "s3://lake/raw/*.json.gz", "--set", "log.level=warn", *SETTINGS, *self.flags]
        figures = measure(command, env | {"TMPDIR": str(folder), "AWS_EC2_METADATA_DISABLED": "true"})
        expect_rows(self.args.rows, [DeltaTable(table, storage_options=env | {"AWS_ALLOW_HTTP": "true"})])
        return figures


def report(medians: dict[str, Figures], memory_limit: str) -> None:
    plain = medians["plain"]
    print(f"{'':8} {'time':>16} {'CPU time':>16}  peak memory, of {memory_limit}")
    for name, m in medians.items():
        times = (f"{m[key]:7.2f} s {m[key] / plain[key]:5.2f}x" for key in ("wall_s", "cpu_s"))
        print(f"{name:8}", *times, f"{m['peak_mib']:5.0f} MiB, at most {m['highest_mib']:.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tools", type=Path, help="folder with events.py and produce.py")
    parser.add_argument("cases", nargs="+", choices=["baseline", "shape", "route", "iceberg", "load"])
    parser.add_argument("--baseline", type=Path, help="the binary of that case")
    parser.add_argument("--binary", type=Path, help="the binary of the other cases (default: built from this folder)")
    parser.add_argument("--memory-limit", default="1GiB")
    parser.add_argument("--rows", type=int, default=4_000_000)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    if "baseline" in args.cases and not args.baseline:
        parser.error("the case baseline needs --baseline BINARY")
    runs: dict[str, list[Figures]] = {name: [] for name in ["plain", *args.cases]}
    with tempfile.TemporaryDirectory() as work, ExitStack() as servers:
        cases = Cases(args, Path(work), servers)
        for number, name in itertools.product(range(args.runs), runs):
            folder = Path(work, f"{name}-{number}")
            folder.mkdir()
            runs[name].append(getattr(cases, name)(folder))
            shutil.rmtree(folder)
            print(name, runs[name][-1], file=sys.stderr)
    highest = {name: {"highest_mib": max(r["peak_mib"] for r in results)} for name, results in runs.items()}
    report({name: m | highest[name] for name, m in medians_of(runs).items()}, args.memory_limit)


if __name__ == "__main__":
    main()
