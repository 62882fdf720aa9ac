"""Print a Delta table as delta-rs reads it: a line for the schema, then one of JSON for each row.

Times are in ISO 8601, binary is in Base64, and a map is an object with its keys in order.
"""

import base64
import json
import os
import sys

from deltalake import DeltaTable


def text(value):
    return base64.b64encode(value).decode() if isinstance(value, bytes) else value.isoformat()


table = DeltaTable(sys.argv[1])
print(table.schema().to_json())
for row in table.to_pyarrow_table().to_pylist(maps_as_pydicts="strict"):
    print(json.dumps(row, default=text, sort_keys=True, ensure_ascii=False, separators=(",", ":")))

# Arrow's threads can abort the interpreter while it shuts down.
sys.stdout.flush()
os._exit(0)
