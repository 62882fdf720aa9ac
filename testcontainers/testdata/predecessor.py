"""predecessor.py TABLE FILE writes the file's records as kafka-delta-ingest would: by day, with the last offset in a txn."""

import json
import os
import sys

import pyarrow
from deltalake import CommitProperties, Transaction, write_deltalake

table, file = sys.argv[1:]
rows = [row | {"date": row["meta"]["producer"]["timestamp"][:10]} for row in map(json.loads, open(file))]
offsets = CommitProperties(app_transactions=[Transaction("my-app-0", len(rows) - 1)])
write_deltalake(table, pyarrow.Table.from_pylist(rows), partition_by=["date"], commit_properties=offsets)
# Arrow's threads can abort the interpreter while it shuts down.
os._exit(0)
