"""Print Delta tables as delta-rs reads them: a line for the schema, one of JSON for each row, and an empty one.

Times are in ISO 8601, binary is in Base64, and a map is an object with its keys in order.
"""

import base64
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor

from deltalake import DeltaTable


def text(value):
    return base64.b64encode(value).decode() if isinstance(value, bytes) else value.isoformat()


def read(location):
    table = DeltaTable(location)
    return table.schema(), table.to_pyarrow_table()


for schema, rows in ThreadPoolExecutor().map(read, sys.argv[1:]):
    print(schema.to_json())
    for row in rows.to_pylist(maps_as_pydicts="strict"):
        print(json.dumps(row, default=text, sort_keys=True, ensure_ascii=False, separators=(",", ":")))
    print()

# Arrow's threads can abort the interpreter while it shuts down.
sys.stdout.flush()
os._exit(0)
