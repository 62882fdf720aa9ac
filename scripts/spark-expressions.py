#!/usr/bin/env python3
"""Writes Spark's answers into internal/rows/expr/testdata/spark.txt, which the Go tests must equal.

It needs pyspark and Java. Add an expression on a line of its own, run this, and review the difference.
"""

import json
import os
import pathlib

from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession

CASES = pathlib.Path(__file__).parent.parent / "internal/rows/expr/testdata/spark.txt"


def answer(rows, expression):
    """Returns the type, and for each row the value as a string, null or error."""
    kind = rows[0].selectExpr(expression).schema[0].dataType.simpleString()
    printed = "to_json({})" if "<" in kind else "hex({})" if kind == "binary" else "CAST({} AS STRING)"
    values = []
    for row in rows:
        try:
            values.append(json.dumps(row.selectExpr(printed.format(expression)).collect()[0][0], ensure_ascii=False))
        except AnalysisException:
            raise
        except Exception:  # Spark has no one class for what fails on a row.
            values.append("error")
    return "\t".join(["", kind, *values])


def main():
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    spark = (
        SparkSession.builder.master("local[1]")
        .config("spark.ui.enabled", "false")
        .config("spark.sql.ansi.enabled", "true")
        .config("spark.sql.session.timeZone", "UTC")
        .config("spark.sql.legacy.timeParserPolicy", "CORRECTED")
        .getOrCreate()
    )
    spark.sparkContext.setLogLevel("OFF")
    lines = []
    for line in CASES.read_text().splitlines():
        if line.startswith("\t"):
            continue
        lines.append(line)
        if line.startswith("schema "):
            schema, rows = line.removeprefix("schema "), []
        elif line.startswith("{"):
            record = line.encode().hex()
            rows.append(spark.sql(f"SELECT from_json(CAST(j AS STRING), 'struct<{schema}>') r FROM VALUES (X'{record}') t(j)").select("r.*"))
        elif line and not line.startswith("#"):
            lines.append(answer(rows, line))
    CASES.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
