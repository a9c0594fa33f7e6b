"""RelBench's entity and recommendation loops on MovieLens, from a daemon and from PyG's loader.

    ./dev exec python examples/relational.py FOLDER

FOLDER is GroupLens's ml-latest-small, which relational_data.py makes a database of. Only the
loaders differ between the two sides. The daemon's trainer builds its model from the connection.
"""

import argparse
import itertools
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import relbench.modeling.loader
import torch
import torch_geometric.loader
from relational_data import COLUMNS, MovieLens, NextMovies, RatedAgain, embed_by_hashing
from relbench.modeling.graph import (
    get_link_train_table_input,
    get_node_train_table_input,
    make_pkey_fkey_graph,
)
from relbench.modeling.nn import HeteroEncoder, HeteroGraphSAGE, HeteroTemporalEncoder
from relbench.modeling.utils import to_unix_time
from torch import Tensor, nn
from torch_frame.config import TextEmbedderConfig

import aethergraph as ag
import aethergraph.pytorch
import aethergraph.pytorch.relbench

WIDTH = 32
SAMPLING: dict[str, Any] = {"num_neighbors": [8, 4], "time_attr": "time", "batch_size": 256}


@dataclass(frozen=True)
class Side:
    """All that a trainer knows of the graph."""

    graph: Any
    col_names_dict: dict[str, Any]
    col_stats_dict: dict[str, Any]
    node_loader: Any
    link_loader: Any


class Model(nn.Module):
    """RelBench's encoders of rows and of their ages, and its GraphSAGE."""

    def __init__(self, side: Side) -> None:
        super().__init__()
        node_types, edge_types = side.graph.metadata()
        self.rows = HeteroEncoder(
            WIDTH,
            side.col_names_dict,
            side.col_stats_dict,
            torch_frame_model_kwargs={"channels": WIDTH, "num_layers": 1},
        )
        self.ages = HeteroTemporalEncoder(["ratings", "tags"], WIDTH)
        self.gnn = HeteroGraphSAGE(node_types, edge_types, WIDTH, aggr="sum")
        self.head = nn.Linear(WIDTH, WIDTH)

    def forward(self, batch: Any, table: str) -> Any:
        seed_time = batch[table].seed_time
        x_dict = self.rows(batch.tf_dict)
        for name, age in self.ages(seed_time, batch.time_dict, batch.batch_dict).items():
            x_dict[name] = x_dict[name] + age
        return self.head(self.gnn(x_dict, batch.edge_index_dict)[table][: len(seed_time)])


def train(model: nn.Module, loader: Iterable[Any], loss: Callable[[Any], Any], steps: int) -> None:
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005)
    for batch in itertools.islice(itertools.chain.from_iterable(itertools.repeat(loader)), steps):
        optimizer.zero_grad()
        loss(batch).backward()
        optimizer.step()
    model.eval()


@torch.no_grad()
def embed(model: Model, side: Side, table: str, nodes: Tensor, times: Tensor) -> Tensor:
    loader = side.node_loader(side.graph, input_nodes=(table, nodes), input_time=times, **SAMPLING)
    return torch.cat([model(batch, table) for batch in loader])


def entity_loop(side: Side, task: Any, tables: dict[str, Any], steps: int) -> float:
    model, table = Model(side), task.entity_table
    given, asked = (get_node_train_table_input(tables[split], task) for split in ("train", "test"))
    loader = side.node_loader(
        side.graph,
        input_nodes=given.nodes,
        input_time=given.time,
        transform=given.transform,
        shuffle=True,
        **SAMPLING,
    )

    def loss(batch: Any) -> Tensor:
        logits = model(batch, table)[:, 0]
        return nn.functional.binary_cross_entropy_with_logits(logits, batch[table].y.float())

    train(model, loader, loss, steps)
    scores = embed(model, side, table, asked.nodes[1], asked.time)[:, 0]
    return float(task.evaluate(scores.numpy(), tables["test"])["roc_auc"])


def recommendation_loop(side: Side, task: Any, tables: dict[str, Any], steps: int) -> float:
    model, users, movies = Model(side), task.src_entity_table, task.dst_entity_table
    num_movies = len(task.dataset.get_db().table_dict[movies])
    given = get_link_train_table_input(tables["train"], task, num_movies)
    loader = side.link_loader(side.graph, **given._asdict(), shuffle=True, **SAMPLING)

    def loss(batches: Any) -> Tensor:
        user, liked, other = map(model, batches, (users, movies, movies))
        return nn.functional.softplus((user * (other - liked)).sum(1)).mean()

    train(model, loader, loss, steps)
    asked = tables["test"].df
    times = torch.from_numpy(to_unix_time(asked[task.time_col]))
    of_users = embed(model, side, users, torch.tensor(asked[task.src_entity_col].values), times)
    of_movies = embed(model, side, movies, torch.arange(num_movies), times[:1].repeat(num_movies))
    best = (of_users @ of_movies.T).topk(task.eval_k).indices
    return float(task.evaluate(best.numpy(), tables["test"])["map"])


def compare(sides: dict[str, Side], dataset: MovieLens, steps: int, seeds: int) -> None:
    for metric, loop, task in (
        ("AUC", entity_loop, RatedAgain(dataset)),
        ("MAP@10", recommendation_loop, NextMovies(dataset)),
    ):
        print(task.__doc__)
        db = task.get_db(upto_test_timestamp=False)
        tables = {split: task.get_table(split, False, db) for split in ("train", "test")}
        for name, side in sides.items():
            start, scores = time.perf_counter(), []
            for seed in range(seeds):
                torch_geometric.seed_everything(seed)
                scores.append(loop(side, task, tables, steps))
            print(
                f"  {name}: {metric} {statistics.mean(scores):.3f} ({min(scores):.3f} to "
                f"{max(scores):.3f}), {(time.perf_counter() - start) / seeds:.1f} s a run"
            )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", type=int, default=60, help="of training, for each run")
    parser.add_argument("--seeds", type=int, default=3, help="the runs of each side")
    arguments = parser.parse_args()
    torch.set_num_threads(1)  # The model is too small to gain from more.
    dataset = MovieLens(arguments.folder)
    embedder = TextEmbedderConfig(embed_by_hashing, batch_size=None)
    data, col_stats_dict = make_pkey_fkey_graph(dataset.get_db(), COLUMNS, embedder)
    pyg = Side(
        data,
        {name: frame.col_names_dict for name, frame in data.tf_dict.items()},
        col_stats_dict,
        torch_geometric.loader.NeighborLoader,
        relbench.modeling.loader.LinkNeighborLoader,
    )
    with tempfile.TemporaryDirectory() as path:
        ag.Graph.from_pyg(data, col_stats_dict).save(path)
        with ag.Daemon(path, "--read-only") as daemon, ag.connect(daemon.address) as graph:
            ours = Side(
                graph,
                graph.col_names_dict(),
                graph.col_stats_dict(),
                aethergraph.pytorch.NeighborLoader,
                aethergraph.pytorch.relbench.LinkNeighborLoader,
            )
            compare({"AetherGraph": ours, "PyG": pyg}, dataset, arguments.steps, arguments.seeds)


if __name__ == "__main__":
    main()
