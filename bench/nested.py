#!/usr/bin/env python3
"""Run a second workload beside the peer, as compare.py does the first.

Its records are made-up orders of about 2 KiB, in zstd batches. They have objects and arrays of
objects, a third of their fields may be absent, and each object has its keys in a random order.
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
from compare import build, catch_up, medians_of, table_mib, tool
from confluent_kafka import Producer
from deltalake import DeltaTable, QueryBuilder

TOPIC, PARTITIONS, START_S = "events", 4, 1_767_225_600
TEXT, LONG, DOUBLE, TIME = pa.string(), pa.int64(), pa.float64(), pa.timestamp("us", "UTC")
ADDRESS = pa.struct({"street": TEXT, "city": TEXT, "postcode": TEXT, "country": TEXT, "location": pa.struct({"lat": DOUBLE, "lon": DOUBLE})})
ITEM = pa.struct(
    {
        **{"sku": TEXT, "title": TEXT, "quantity": LONG, "unit_price": DOUBLE, "discount": DOUBLE, "gift": pa.bool_()},
        **{"tags": pa.list_(TEXT), "seller": pa.struct({"id": LONG, "rating": DOUBLE})},
    }
)
SCHEMA = pa.schema(
    {
        **{"seq": LONG, "event_time": TIME, "order_id": TEXT, "user_id": LONG, "price": DOUBLE, "status": TEXT, "coupon": TEXT, "note": TEXT},
        "customer": pa.struct({"name": TEXT, "email": TEXT, "segment": TEXT, "verified": pa.bool_()}),
        **{"shipping": ADDRESS, "billing": ADDRESS, "items": pa.list_(ITEM)},
        "history": pa.list_(pa.struct({"at": TIME, "status": TEXT, "by": TEXT})),
        "client": pa.struct({"agent": TEXT, "ip": TEXT, "locale": TEXT, "experiments": pa.list_(LONG)}),
    }
)
STATUSES = ["placed", "paid", "packed", "shipped", "delivered", "returned"]

Json = dict[str, object]


def orders(count: int) -> Iterator[Json]:
    dice = random.Random(1)
    words = ["".join(dice.choices("aeioubcdfglmnprst", k=dice.randint(3, 9))) for _ in range(5000)]

    def skewed(limit: int) -> int:
        return int(limit ** dice.random()) - 1

    def phrase(length: int) -> str:
        return " ".join(words[skewed(len(words))] for _ in range(length))

    def shuffled(always: Json, **sometimes: object) -> Json:
        members = [*always.items(), *(member for member in sometimes.items() if dice.random() < 0.6)]
        dice.shuffle(members)
        return dict(members)

    def time(seconds: float) -> str:
        return datetime.fromtimestamp(START_S + seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def address() -> Json:
        city, location = skewed(3000), shuffled({"lat": round(dice.uniform(-60, 70), 5), "lon": round(dice.uniform(-180, 180), 5)})
        always = {"street": f"{dice.randint(1, 300)} {phrase(2)}", "city": words[city], "country": f"C{city % 60}"}
        return shuffled(always, postcode=f"{dice.randrange(10**5):05}", location=location)

    def item() -> Json:
        product = skewed(len(titles))
        always = {"sku": f"SKU-{product * 7919 % 10**7:07}", "title": titles[product], "quantity": 1 + skewed(9), "unit_price": product * 37 % 20000 / 100}
        seller = shuffled({"id": 70_000 + product % 900}, rating=product % 41 / 10 + 1)
        return shuffled(always, discount=dice.randint(1, 50) / 100, gift=dice.random() < 0.1, tags=phrase(dice.randint(1, 4)).split(), seller=seller)

    titles = [phrase(dice.randint(3, 8)) for _ in range(50_000)]
    for seq in range(count):
        user, name = 500_000_000 + dice.randrange(5_000_000), phrase(2)
        steps = STATUSES[: dice.randint(1, len(STATUSES))]
        agent = f"Mozilla/5.0 (Linux; Android {9 + skewed(7)}) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{140 - skewed(30)}.0.0.0 Mobile Safari/537.36"
        client = {"agent": agent, "ip": "10." + ".".join(map(str, dice.randbytes(3)))}
        always = {
            **{"seq": seq, "event_time": time(seq / 50), "order_id": dice.randbytes(16).hex(), "user_id": user},
            **{"price": round(dice.lognormvariate(4, 1.2), 2), "status": steps[-1], "shipping": address()},
            "customer": shuffled({"name": name, "email": f"{name.replace(' ', '.')}@example.com"}, segment=words[user % 8], verified=user % 5 > 0),
            "items": [item() for _ in range(dice.randint(2, 11))],
            "history": [shuffled({"at": time(seq / 50 - dice.uniform(0, 86400)), "status": step}, by=words[skewed(40)]) for step in steps],
            "client": shuffled(client, locale=words[skewed(20)], experiments=dice.sample(range(100, 160), dice.randint(1, 6))),
        }
        yield shuffled(always, coupon=words[skewed(200)].upper(), note=phrase(dice.randint(3, 20)), billing=address())


def produce(args: argparse.Namespace, broker: str) -> None:
    from produce import create_topic

    create_topic(broker, TOPIC, PARTITIONS)
    producer, size = Producer({"bootstrap.servers": broker, "compression.type": "zstd", "linger.ms": 500, "log_level": 3}), 0
    for seq, order in enumerate(orders(args.rows)):
        value = json.dumps(order, separators=(",", ":"))
        producer.produce(TOPIC, value, partition=seq % PARTITIONS)
        producer.poll(0)
        size += len(value)
    if producer.flush(60):
        raise SystemExit("some records were not delivered")
    print(f"{size // args.rows} bytes a record", file=sys.stderr)


def be_the_peer(args: argparse.Namespace) -> None:
    """Run peer.py unchanged, but for its schema and the columns that get dictionaries."""
    import peer

    leaves = ["status", "coupon", "customer.segment", "client.agent", "client.locale", "history.list.element.status", "history.list.element.by"]
    leaves += [f"items.list.element.{name}" for name in ("sku", "title", "quantity", "discount", "tags.list.element")]
    peer.SCHEMA, peer.DICTIONARY_COLUMNS = SCHEMA, leaves + [f"{kind}.{name}" for kind in ("shipping", "billing") for name in ("city", "country")]
    sys.argv[1:] = [*args.flags, "--topic", TOPIC, "--rows", str(args.rows), "--batch", "62500"]  # As many bytes as its usual batch.
    peer.main()


def totals(table: Path) -> list[Json]:
    query = """SELECT count(*) AS items, sum(i['quantity']) AS quantity, count(i['seller']['rating']) AS rated, sum(length(i['title'])) AS letters,
        count(DISTINCT seq) AS orders, count(note) AS notes FROM (SELECT seq, note, unnest(items) AS i FROM t)"""
    return pa.table(QueryBuilder().register("t", DeltaTable(table)).execute(query).read_all()).to_pylist()


def compare(args: argparse.Namespace, work: Path, binary: Path, broker: str) -> None:
    peer = [sys.executable, __file__, args.tools, "--as-peer", f"--rows={args.rows}", "--", "--brokers", broker, "--table", work / "peer"]
    cases = {"ours": lambda: catch_up(binary, broker, work / "ours", args.flags), "peer": lambda: json.loads(subprocess.check_output(peer))}
    runs = {name: [] for name in cases}
    for _ in range(args.runs):
        for name, run in cases.items():
            shutil.rmtree(work / name, ignore_errors=True)
            runs[name].append({**run(), "table_mib": table_mib(work / name)})
            print(name, runs[name][-1], file=sys.stderr)
    medians = medians_of(runs)
    print(json.dumps({**medians, "speedup": round(medians["peer"]["wall_s"] / medians["ours"]["wall_s"], 2)}), flush=True)
    if totals(work / "ours") != totals(work / "peer"):
        raise SystemExit(f"our table has {totals(work / 'ours')}, and the peer's {totals(work / 'peer')}")
    subprocess.run(tool(args, "audit.py", work / "ours", "--alone", "--seq", args.rows), check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tools", type=Path, help="folder with produce.py, peer.py and audit.py")
    parser.add_argument("--rows", type=int, default=500_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--as-peer", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("flags", nargs="*")
    args = parser.parse_intermixed_args()
    sys.path.append(str(args.tools))
    if args.as_peer:
        return be_the_peer(args)
    with tempfile.TemporaryDirectory() as name:
        binary = build(Path(name))
        with subprocess.Popen([binary, "broker", "--listen", "127.0.0.1:0"], stdout=subprocess.PIPE, text=True) as broker:
            try:
                address = broker.stdout.readline().strip()
                produce(args, address)
                compare(args, Path(name), binary, address)
            finally:
                broker.terminate()


if __name__ == "__main__":
    main()
