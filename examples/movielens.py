"""Recommends movies from a live graph, which takes new users by Kafka and forgets old ratings.

    ./dev exec python -m examples.movielens DIRECTORY [--kafka BROKERS/TOPIC]

DIRECTORY holds ratings.csv and movies.csv of MovieLens, by GroupLens (Harper and Konstan 2015).
docs/tutorials/live-graph.md explains the steps.
"""

import argparse
import contextlib
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch import Tensor, nn
from torch_geometric.data import HeteroData
from torch_geometric.utils import scatter

import aethergraph as ag
from aethergraph.pytorch import LinkNeighborLoader, NeighborLoader

RATES, RATED_BY = ("user", "rates", "movie"), ("movie", "rev_rates", "user")
YEAR = 365 * 86400
# A movie sees all of its earlier ratings, and a user their latest ten.
SAMPLING: dict[str, Any] = {
    "num_neighbors": {RATES: [-1], RATED_BY: [10]},
    "time_attr": "time",
    "temporal_strategy": "last",
    "time_inclusive": False,
    "batch_size": 1024,
}


class Model(nn.Module):
    """Gives vectors for users and movies, whose product is a score. Neither need be known."""

    def __init__(self, known_movies: int, width: int = 32) -> None:
        super().__init__()
        self.known_movies = known_movies
        self.tastes = nn.Embedding(known_movies + 1, width, padding_idx=known_movies)
        self.trends = nn.Sequential(nn.Linear(32, width), nn.ReLU(), nn.Linear(width, width))
        self.anyone = nn.Parameter(torch.ones(width) / width)
        nn.init.normal_(self.tastes.weight[:-1], std=0.01)

    def users(self, batch: HeteroData) -> Tensor:
        """A user is the mean of the movies that they rated last."""
        movie, user = batch[RATED_BY].edge_index
        rated = self._tastes(batch["movie"].n_id[movie])
        mean: Tensor = scatter(rated, user, dim_size=batch["user"].num_nodes, reduce="mean")
        return self.anyone + mean

    def movies(self, batch: HeteroData, seeds: Tensor) -> Tensor:
        """A movie is its own embedding, and how many ratings of each age it has."""
        nodes, movie = batch["movie"], batch[RATES].edge_index[1]
        age = nodes.seed_time[nodes.batch[movie]] - batch[RATES].time
        counts = torch.bincount(32 * movie + age.log2().long(), minlength=32 * nodes.num_nodes)
        trend: Tensor = self.trends(counts.view(-1, 32)[seeds].cumsum(1).log1p())
        return trend + self._tastes(nodes.n_id[seeds])

    def forward(self, batch: HeteroData) -> Tensor:
        """Returns how far each rated movie scores above its random rival."""
        rated = self.movies(batch, batch["movie"].dst_pos_index)
        rival = self.movies(batch, batch["movie"].dst_neg_index)
        return (self.users(batch)[batch["user"].src_index] * (rated - rival)).sum(dim=1)

    def _tastes(self, movies: Tensor) -> Tensor:
        """Movies that came after training share the last row, which stays zero."""
        rows: Tensor = self.tastes(movies.clamp(max=self.known_movies))
        return rows


def import_ratings(ratings: pd.DataFrame, scratch: Path) -> Path:
    table, path = scratch / "past.csv", scratch / "graph"
    ratings.assign(relation="rates").to_csv(table, index=False)
    columns = "src=userId:user,dst=movieId:movie,time=timestamp,relation=relation"
    ag.convert(table, path, columns=columns, ids="map", undirected=True)
    with ag.DynamicGraph.open(path) as graph:
        graph.set_reverse(RATES, RATED_BY)
    return path


def batches(graph: ag.GraphView, ratings: pd.DataFrame) -> LinkNeighborLoader:
    return LinkNeighborLoader(
        graph,
        edge_label_index=(RATES, (ag.External(ratings.userId), ag.External(ratings.movieId))),
        edge_label_time=ratings.timestamp.to_numpy(),
        neg_sampling="triplet",
        shuffle=True,
        **SAMPLING,
    )


def train(graph: ag.GraphView, ratings: pd.DataFrame) -> Model:
    model = Model(graph.schema.node_types["movie"].count)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for batch in batches(graph, ratings):
        optimizer.zero_grad()
        torch.autograd.backward(nn.functional.softplus(-model(batch)).mean())
        optimizer.step()
    return model


def stream(graph: ag.GraphView, ratings: pd.DataFrame, kafka: str) -> None:
    """Sends the ratings to the topic, and waits until the daemon has applied them."""
    expected = graph.num_edges + 2 * len(ratings)
    brokers, topic = kafka.split("/")
    events = ratings.rename(columns={"userId": "src", "movieId": "dst", "timestamp": "time"})
    lines = events.assign(type="rates").to_json(orient="records", lines=True)
    subprocess.run(["kcat", "-P", "-b", brokers, "-t", topic], input=lines, text=True, check=True)
    deadline = time.monotonic() + 60
    while graph.num_edges < expected:
        if time.monotonic() > deadline:
            raise SystemExit("the ratings did not all arrive; the daemon's log says why")
        time.sleep(0.1)


@torch.no_grad()
def evaluate(model: Model, graph: ag.GraphView, ratings: pd.DataFrame) -> None:
    """Prints how often the rated movie beats a random one. A tie counts as half."""
    margins: dict[str, list[Tensor]] = {"model": [], "popularity": []}
    for batch in batches(graph, ratings):
        movies = batch["movie"]
        counts = torch.bincount(batch[RATES].edge_index[1], minlength=movies.num_nodes)
        margins["popularity"].append(counts[movies.dst_pos_index] - counts[movies.dst_neg_index])
        margins["model"].append(model(batch))
    for name, parts in margins.items():
        print(f"{name}: AUC {(torch.cat(parts).sign().float().mean() + 1) / 2:.3f}")


def forget(graph: ag.LiveGraph, before: int, user: int) -> None:
    graph.delete_edges_before(before, edge_type=RATES)
    graph.delete_nodes(ag.External(user), node_type="user")
    graph.checkpoint(purge=True)


@torch.no_grad()
def recommend(model: Model, graph: ag.GraphView, user: int, now: int) -> list[int]:
    """Returns the MovieLens ids of the five best movies that the user has no rating of."""
    who = ag.External(user)
    (batch,) = NeighborLoader(graph, input_nodes=("user", who), input_time=[now], **SAMPLING)
    taste = model.users(batch)[0]
    times = [now] * graph.schema.node_types["movie"].count
    movies = NeighborLoader(graph, input_nodes="movie", input_time=times, **SAMPLING)
    vectors = [model.movies(part, torch.arange(part["movie"].batch_size)) for part in movies]
    scores = torch.cat(vectors) @ taste
    scores[graph.neighbors(who, RATES)] = -torch.inf
    return list(graph.external_ids(scores.topk(5).indices, "movie"))


def run(directory: Path, kafka: str, scratch: Path) -> None:
    ratings = pd.read_csv(directory / "ratings.csv", usecols=["userId", "movieId", "timestamp"])
    ratings = ratings.sort_values("timestamp", kind="stable")
    cut = len(ratings) * 4 // 5
    past, future = ratings[:cut], ratings[cut:]
    path = import_ratings(past, scratch)

    flags = [f"--kafka={kafka}", "--event-ids=external", "--log-level=warning"]
    with ag.Daemon(path, *flags) as daemon, ag.connect(daemon.address) as graph:
        describe("imported", graph)
        model = train(graph, past)
        stream(graph, future, kafka)
        describe("streamed", graph)
        evaluate(model, graph, future)

        now = future.timestamp.max() + 1
        forget(graph, before=now - 5 * YEAR, user=future.userId.iloc[0])
        describe("kept", graph)

        user = future.userId.iloc[-1]
        titles = pd.read_csv(directory / "movies.csv", index_col="movieId").title
        with graph.snapshot() as snapshot:
            print(f"for user {user}:", *titles[recommend(model, snapshot, user, now)], sep="\n  ")


def describe(step: str, graph: ag.GraphView) -> None:
    users, movies, ratings = (graph.schema.types[name] for name in ("user", "movie", RATES))
    remaining = users.count - users.deleted
    print(f"{step}: {ratings.count} ratings, {remaining} users, {movies.count} movies")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("directory", type=Path)
    parser.add_argument(
        "--kafka", metavar="BROKERS/TOPIC", help="an empty topic; by default on a mock cluster"
    )
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    torch.manual_seed(arguments.seed)
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
        if arguments.kafka is None:
            from rigs.kafka import MockCluster  # Only a checkout has it.

            arguments.kafka = stack.enter_context(MockCluster()).create("ratings")
        run(arguments.directory, arguments.kafka, Path(scratch))


if __name__ == "__main__":
    main()
