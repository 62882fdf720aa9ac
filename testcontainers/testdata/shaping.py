"""The records of the recipes in docs/shaping.md, and the rows that DuckDB makes of them.

    shaping.py RECIPE               prints the records
    shaping.py RECIPE FILE TABLE    fails unless the table has just the rows of the file's records
    shaping.py RECIPE FILE TABLE V  the same, for the rows whose first column is V
"""

import json
import os
import random
import sys

import duckdb
from deltalake import DeltaTable

dice = random.Random(1)


def free_form():
    values = [1, 2.5, "text", "Zoë \"Z\"", None, True, [1, "a"], {"a": {}}]
    return {f"key{dice.randrange(3000)}": dice.choice(values) for _ in range(dice.randrange(4))}


def event(i):
    return {
        "id": i,
        "type": dice.choice(["track", "track", "page", "heartbeat"]),
        "sent_at": 1767225600000 + dice.randrange(10**9),
        "email": dice.choice([None, f"Private.{dice.randrange(500)}@example.com"]),
        "context": {"ip": f"Private.{i}", "locale": dice.choice(["en", "ca"])},
        "properties": free_form() | dice.choice([{}, {"plan": "pro"}, {"plan": 3}]),
    }


def attribute(key):
    return {"key": key, "value": dice.choice([{"stringValue": "a"}, {"intValue": "7"}, {"doubleValue": 1}, {"doubleValue": 1.5}])}


def logs(i):
    def some(make):
        return [make() for _ in range(dice.randrange(4))]

    def line():
        return {
            "timeUnixNano": str(1767225600 * 10**9 + dice.randrange(10**15)),
            "severityText": dice.choice(["INFO", "WARN"]),
            "body": dice.choice([{"stringValue": f"line {i}"}, {"kvlistValue": {"values": [attribute("k")]}}]),
            "attributes": some(lambda: attribute("http.status")),
        }

    def resource():
        service = {"key": "service.name", "value": {"stringValue": dice.choice(["cart", "pay", "search"])}}
        attributes = some(lambda: attribute("pid")) + dice.choice([[service], [service], []])
        return {"resource": {"attributes": attributes}, "scopeLogs": some(lambda: {"scope": {"name": "log"}, "logRecords": some(line)})}

    return {"resourceLogs": some(resource)}


def collection(_):
    def position():
        return [round(dice.uniform(-180, 180), dice.choice([None, 5])), round(dice.uniform(-90, 90), 5)]

    def feature():
        point, polygon = {"type": "Point", "coordinates": position()}, {"type": "Polygon", "coordinates": [[position() for _ in range(4)]]}
        return {"type": "Feature", "geometry": dice.choice([point, point, polygon, None]), "properties": free_form()}

    return {"type": "FeatureCollection", "features": [feature() for _ in range(dice.randrange(6))]}


# A recipe has a maker of records, the query of the records, and the query of the table that must equal it.
RECIPES = {
    "Analytics events": (
        event,
        """SELECT (r->>'id')::BIGINT, r->>'type', (r->>'sent_at')::BIGINT * 1000, {'locale': r->>'$.context.locale'}, json(r->'properties'),
            epoch_ms((r->>'sent_at')::BIGINT)::DATE, r->>'$.properties.plan', sha256(lower(r->>'email'))
        FROM records WHERE (r->>'type') <> 'heartbeat'""",
        "SELECT * REPLACE (epoch_us(sent_at) AS sent_at, json(properties) AS properties) FROM shaped",
    ),
    "OpenTelemetry logs": (
        logs,
        """SELECT coalesce(
                (SELECT a->>'$.value.stringValue' FROM unnest(resource->'$.resource.attributes[*]') t(a) WHERE (a->>'key') = 'service.name'),
                'unknown_service'),
            (line->>'timeUnixNano')::BIGINT // 1000, line->>'severityText', line->>'$.body.stringValue', json(line->'body'), json(line->'attributes')
        FROM records, unnest(r->'$.resourceLogs[*]') t(resource), unnest(resource->'$.scopeLogs[*].logRecords[*]') u(line)""",
        "SELECT * REPLACE (epoch_us(time) AS time, json(body) AS body, json(attributes) AS attributes) FROM shaped",
    ),
    "GeoJSON": (
        collection,
        """SELECT json(f->>'geometry'), json(f->'properties'),
            CASE f->>'$.geometry.type' WHEN 'Point' THEN (f->>'$.geometry.coordinates[0]')::DOUBLE END,
            CASE f->>'$.geometry.type' WHEN 'Point' THEN (f->>'$.geometry.coordinates[1]')::DOUBLE END
        FROM records, unnest(r->'$.features[*]') t(f)""",
        "SELECT * REPLACE (json(geometry) AS geometry, json(properties) AS properties) FROM shaped",
    ),
}

make, of_records, of_table = RECIPES[sys.argv[1]]
if len(sys.argv) == 2:
    for i in range(6000):
        print(json.dumps(make(i)))
    sys.exit()

db = duckdb.connect(config={"autoinstall_known_extensions": False})
db.execute("CREATE TABLE records AS SELECT json AS r FROM read_ndjson_objects(?)", [sys.argv[2]])
db.register("shaped", DeltaTable(sys.argv[3]).to_pyarrow_table())
want = sorted(repr(row) for row in db.execute(of_records).fetchall() if sys.argv[4:] in ([], [row[0]]))
got = sorted(map(repr, db.execute(of_table).fetchall()))
print(f"{len(got)} rows, want {len(want)}; the first difference:", next(((g, w) for g, w in zip(got, want) if g != w), None), flush=True)
# Arrow's threads can abort the interpreter while it shuts down.
os._exit(0 if want and got == want else 1)
