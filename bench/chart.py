#!/usr/bin/env python3
"""Time a full chart of the benchmark's table beside DuckDB, alternating, and print the medians in milliseconds.

Ours is the whole process. DuckDB's is only its query, on a new connection that is handed the list of files.
"""

import argparse
import csv
import json
import math
import statistics
import subprocess
import time

import duckdb
from deltalake import DeltaTable

CHART = "avg(price) over event_type by brand"
QUERY = "SELECT event_type, brand, avg(price) FROM read_parquet(?) GROUP BY ALL"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("table")
    parser.add_argument("--runs", type=int, default=15)
    args = parser.parse_args()
    files = DeltaTable(args.table).file_uris()

    def ours(*flags: str) -> str:
        command = [args.binary, "chart", args.table, CHART, "--output", "csv", "--long", *flags]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    def theirs() -> list[tuple]:
        return connection.execute(QUERY, [files]).fetchall()

    times: dict[str, list[float]] = {}
    for _ in range(args.runs):
        connection = duckdb.connect()
        for name, run in {"ours": ours, "duckdb": theirs, "ours_sampled": lambda: ours("--sample", "0.01")}.items():
            start = time.monotonic()
            run()
            times.setdefault(name, []).append(1000 * (time.monotonic() - start))

    want = {(row, column or "NULL"): value for row, column, value in theirs()}
    cells = [cell for cell in list(csv.reader(ours().splitlines()))[1:] if cell[1] != "OTHER"]
    if not cells or not all(math.isclose(float(value), want[row, column]) for row, column, value in cells):
        raise SystemExit("the results differ")
    print(json.dumps({name: round(statistics.median(all_times)) for name, all_times in times.items()}))


if __name__ == "__main__":
    main()
