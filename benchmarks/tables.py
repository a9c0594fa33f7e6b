"""From three CSV tables with text keys to a saved graph."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import pyarrow
import pyarrow.csv
import torch

import aethergraph as ag

from .harness import Run, report, report_times
from .importing import peak_anonymous_bytes, timed
from .setups import scratch

CUSTOMERS, PRODUCTS, ORDERS = 4_000_000, 1_000_000, 45_000_000

DESCRIPTION = """
[nodes.customer]
file = "customers.csv"
id = "customer"
attributes = ["age"]

[nodes.product]
file = "products.csv"
id = "product"
attributes = ["price"]

[[edges]]
file = "orders.csv"
type = ["customer", "buys", "product"]
src = "customer"
dst = "product"
time = "time"
attributes = ["rating"]
"""


def make_tables(scale: float) -> Path:
    """Keys are such as C-3fa91c07d2, in no order. Orders are by time, and favor some products."""
    directory = Path(os.environ["AETHERGRAPH_CACHE"], "workloads", f"tables-{scale:g}")
    if (directory / "graph.toml").exists():
        return directory
    directory.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(0)

    def keys(letter: str, count: int) -> Any:
        numbers = random.choice(1 << 40, int(count * scale), replace=False)
        return pyarrow.array([f"{letter}-{number:010x}" for number in numbers.tolist()])

    def write(name: str, header: bool = True, **columns: Any) -> None:
        options = pyarrow.csv.WriteOptions(include_header=header, quoting_style="none")
        with (directory / name).open("wb" if header else "ab") as file:
            pyarrow.csv.write_csv(pyarrow.table(columns), file, options)

    customers, products = keys("C", CUSTOMERS), keys("P", PRODUCTS)
    write("customers.csv", customer=customers, age=random.integers(18, 90, len(customers)))
    write("products.csv", product=products, price=random.integers(1, 10**5, len(products)) / 100)
    rows = int(ORDERS * scale) // 10
    for part in range(10):
        write(
            "orders.csv",
            header=part == 0,
            customer=customers.take(random.integers(len(customers), size=rows)),
            product=products.take((len(products) * random.random(rows) ** 2).astype(np.int64)),
            time=1_600_000_000 + part * rows + np.arange(rows),
            rating=random.integers(-10, 11, rows) / 2,
        )
    (directory / "graph.toml").write_text(DESCRIPTION)
    return directory


def _save(output: Path, **parts: Any) -> None:
    """As PyG's `HeteroData` holds them. The ids are kept too, as Arrow's two buffers."""
    for name in ("customer", "product"):
        ids = pyarrow.chunked_array(parts.pop(name)).combine_chunks()
        for i, buffer in enumerate(ids.buffers()[1:]):
            parts[f"{name}-{i}"] = np.frombuffer(buffer, np.uint8).copy()
    parts["edge_index"] = np.stack([parts.pop("src"), parts.pop("dst")])
    output.mkdir()
    tensors = {name: torch.from_numpy(np.require(parts[name], None, "W")) for name in parts}
    torch.save(tensors, output / "graph.pt")


def with_pandas(tables: Path, output: Path) -> None:
    customers, products, orders = (
        pd.read_csv(tables / f"{name}.csv", engine="pyarrow")
        for name in ("customers", "products", "orders")
    )
    _save(
        output,
        customer=pyarrow.table(customers)["customer"],
        product=pyarrow.table(products)["product"],
        age=customers["age"].to_numpy(),
        price=products["price"].to_numpy(np.float32),
        src=pd.Index(customers["customer"]).get_indexer(orders["customer"]),
        dst=pd.Index(products["product"]).get_indexer(orders["product"]),
        time=orders["time"].to_numpy(),
        rating=orders["rating"].to_numpy(np.float32),
    )


def with_duckdb(tables: Path, output: Path) -> None:
    with duckdb.connect() as database:
        database.execute("SET enable_progress_bar = false")
        for name in ("customers", "products"):
            database.execute(f"CREATE TABLE {name} AS FROM '{tables / name}.csv'")
        orders = database.sql(f"""
            SELECT c.rowid AS src, p.rowid AS dst, time, rating::FLOAT AS rating
            FROM '{tables}/orders.csv' o
            JOIN customers c ON c.customer = o.customer JOIN products p ON p.product = o.product
        """).fetchnumpy()
        customers = pyarrow.table(database.sql("FROM customers"))
        products = pyarrow.table(
            database.sql("SELECT product, price::FLOAT AS price FROM products")
        )
    _save(
        output,
        customer=customers["customer"],
        product=products["product"],
        age=customers["age"].to_numpy(),
        price=products["price"].to_numpy(),
        **orders,
    )


def _check_same(ours: Path, theirs: Path) -> None:
    """The two number their nodes and edges differently, so they are compared by a sum."""
    graph, saved = ag.Graph.load(ours), torch.load(theirs / "graph.pt", mmap=True)
    mine = {"edge_index": graph.edges()}
    for name, kind in (("age", "customer"), ("price", "product")):
        mine[name] = graph.get_features(name, np.arange(len(saved[name])), node_type=kind)
    for name in ("time", "rating"):
        mine[name] = graph.get_features(name, graph.edge_ids(), edge_type="buys")

    def total(parts: Any) -> int:
        parts = {name: np.asarray(parts[name]) for name in mine}
        src, dst = parts["edge_index"]
        bits = parts["price"].view(np.int32)[dst] ^ parts["rating"].view(np.int32)
        return int((parts["age"][src] * (bits ^ parts["time"])).sum())

    if total(mine) != total(saved):
        raise SystemExit("the two sides built different graphs")


def against_data_frames(run: Run) -> None:
    """The faster baseline is chosen on at most 5 M rows, since pandas takes minutes for all."""
    tables, sample = make_tables(run.workload.scale), make_tables(min(run.workload.scale, 0.1))
    baselines: dict[str, Callable[[Path, Path], None]] = {
        "pandas": with_pandas,
        "DuckDB": with_duckdb,
    }
    peaks: list[int] = []

    def convert(output: Path) -> None:
        command = ("aethergraph", "convert", str(tables / "graph.toml"), str(output))
        peaks.append(peak_anonymous_bytes(*command, "--memory=1G"))

    with scratch(run) as directory:
        ours, theirs = directory / "ours", directory / "theirs"
        trials = {name: timed(partial(work, sample), theirs) for name, work in baselines.items()}
        name = min(trials, key=trials.__getitem__)
        times = [
            (timed(convert, ours), timed(partial(baselines[name], tables), theirs))
            for _ in range(min(run.rounds, 3))
        ]
        _check_same(ours, theirs)
    tried = ", ".join(f"{other} {took:.2f} s" for other, took in trials.items())
    title = f"Three tables on {len(run.cores)} cores, against {name}"
    report_times(title, times, ">= 2", f" (in the trial: {tried})")
    detail = f"{max(peaks) / 2**20:.0f} MiB"
    report("Peak anonymous memory, against --memory 1G", [max(peaks) / 2**30], "<= 1", detail)
