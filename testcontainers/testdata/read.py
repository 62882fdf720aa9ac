"""Print Delta tables as delta-rs reads them: a line for the schema, one of JSON for each row, and an empty one.

Times are in ISO 8601, binary is in Base64, and a map is an object with its keys in order.
"""

import base64
import json
import os
import sys

from deltalake import DeltaTable


def text(value):
    return base64.b64encode(value).decode() if isinstance(value, bytes) else value.isoformat()


for table in map(DeltaTable, sys.argv[1:]):
    print(table.schema().to_json())
    for row in table.to_pyarrow_table().to_pylist(maps_as_pydicts="strict"):
        print(json.dumps(row, default=text, sort_keys=True, ensure_ascii=False, separators=(",", ":")))
    print()

# Arrow's threads can abort the interpreter while it shuts down.
sys.stdout.flush()
os._exit(0)
