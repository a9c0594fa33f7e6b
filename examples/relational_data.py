"""MovieLens as a RelBench database, with an entity task and a recommendation task."""

import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from relbench import metrics
from relbench.base import Database, Dataset, EntityTask, RecommendationTask, Table, TaskType
from torch_frame import stype

COLUMNS = {
    "users": {},
    "movies": {
        "title": stype.text_embedded,
        "genres": stype.multicategorical,
        "year": stype.numerical,
    },
    "ratings": {"rating": stype.numerical},
    "tags": {"tag": stype.categorical, "time": stype.timestamp},
}


def embed_by_hashing(texts: list[str], width: int = 32) -> torch.Tensor:
    """Counts each text's words by their hashes, in the place of a language model."""
    counts = np.zeros((len(texts), width), np.float32)
    for row, text in enumerate(texts):
        for word in text.lower().split():
            counts[row, zlib.crc32(word.encode()) % width] += 1
    return torch.from_numpy(counts)


class MovieLens(Dataset):  # type: ignore[misc]
    val_timestamp = pd.Timestamp("2016-09-01")
    test_timestamp = pd.Timestamp("2017-09-01")

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def make_db(self) -> Database:
        movies, ratings, tags = (
            pd.read_csv(self.folder / f"{name}.csv") for name in ("movies", "ratings", "tags")
        )
        # RelBench's keys are the positions of rows.
        user_ids, movie_ids = pd.Index(ratings.userId.unique()), pd.Index(movies.movieId)
        movies = movies.assign(
            movieId=range(len(movies)),
            genres=movies.genres.str.split("|"),
            year=movies.title.str.extract(r"\((\d{4})\)\s*$")[0].astype(float),
        )
        tables = {
            "users": Table(pd.DataFrame({"userId": range(len(user_ids))}), {}, "userId"),
            "movies": Table(movies, {}, "movieId"),
        }
        for name, events in ("ratings", ratings), ("tags", tags):
            events = events.assign(
                userId=user_ids.get_indexer(events.userId),
                movieId=movie_ids.get_indexer(events.movieId),
                # RelBench takes every time for a count of nanoseconds.
                time=pd.to_datetime(events.timestamp, unit="s").dt.as_unit("ns"),
            ).sort_values("time", kind="stable", ignore_index=True)
            tables[name] = Table(events, {"userId": "users", "movieId": "movies"}, time_col="time")
        return Database(tables)


def _rated_in(db: Database, start: pd.Timestamp, length: pd.Timedelta) -> pd.DataFrame:
    ratings = db.table_dict["ratings"].df
    return ratings[(ratings.time > start) & (ratings.time <= start + length)]


class RatedAgain(EntityTask):  # type: ignore[misc]
    """Will a movie that has been rated be rated again in the next year?"""

    task_type = TaskType.BINARY_CLASSIFICATION
    entity_table, entity_col, time_col, target_col = "movies", "movieId", "time", "again"
    timedelta = pd.Timedelta(days=365)
    metrics = (metrics.roc_auc,)

    def make_table(self, db: Database, timestamps: pd.DatetimeIndex) -> Table:
        ratings, parts = db.table_dict["ratings"].df, []
        for time in timestamps:
            known = ratings.movieId[ratings.time <= time].unique()
            again = np.isin(known, _rated_in(db, time, self.timedelta).movieId)
            parts.append(
                pd.DataFrame({"time": time.as_unit("ns"), "movieId": known, "again": again})
            )
        return Table(pd.concat(parts, ignore_index=True), {"movieId": "movies"}, time_col="time")


class NextMovies(RecommendationTask):  # type: ignore[misc]
    """Which movies will a user rate in the next year?"""

    task_type = TaskType.RECOMMENDATION
    src_entity_table, src_entity_col = "users", "userId"
    dst_entity_table, dst_entity_col = "movies", "movieId"
    time_col, eval_k = "time", 10
    timedelta = pd.Timedelta(days=365)
    metrics = (metrics.map,)

    def make_table(self, db: Database, timestamps: pd.DatetimeIndex) -> Table:
        parts = [
            _rated_in(db, time, self.timedelta)
            .groupby("userId", as_index=False)
            .movieId.agg(list)
            .assign(time=time.as_unit("ns"))
            for time in timestamps
        ]
        keys = {"userId": "users", "movieId": "movies"}
        return Table(pd.concat(parts, ignore_index=True), keys, time_col="time")
