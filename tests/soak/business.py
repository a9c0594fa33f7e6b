"""The soak's writes by external ids, with expiry, erasure and changing columns.

Step n is one batch, which adds the user "<user n>". So the users count the steps that were applied,
and all else that the graph shows must follow from that count.
"""

import contextlib
import os
import re
import time
from pathlib import Path

import numpy as np

import aethergraph as ag

VISITS, VISITED_BY = ("user", "visits", "place"), ("place", "rev_visits", "user")
PINGS = ("place", "pings", "place")
PLACES, KEPT_VISITS, KEPT_USERS = 8, 20, 30
RETAIN = {"retain": "pings=1s", "time-unit": "ms"}


def create(graph):
    graph.add_node_type("user", ids="text")
    graph.add_node_type("place", ids="int64")
    graph.ensure_nodes(ag.External(range(PLACES)), node_type="place")
    for triple in VISITS, VISITED_BY, PINGS:
        graph.add_edge_type(triple, timed=True)
    graph.set_reverse(VISITS, VISITED_BY)
    graph.add_attribute("visitors", "int64", node_type="place")
    # These two are vectors, which shards divide and caches keep.
    graph.add_attribute("step", "int32", 2, node_type="place")
    graph.add_attribute("joined", "int32", 2, node_type="user")


def user(step):
    return f"<user {step}>"


def write(batch, step):
    users, places = ag.External([user(step)] * 2), ag.External([step % PLACES] * 2)
    batch.insert_edges(users, places, [step] * 2, edge_type=VISITS)
    batch.update_features("joined", users[:1], [[step, step]])
    batch.delete_edges_by_id([2 * step - 1], edge_type=VISITS)
    batch.delete_edges_before(step - KEPT_VISITS + 1, edge_type=VISITS)
    batch.delete_nodes(ag.External(user(step - KEPT_USERS)), node_type="user")
    batch.update_features("visitors", places[:1], [1], op="add")
    batch.replace_attribute("next", np.full((PLACES, 2), step, np.int32), node_type="place")
    batch.drop_attribute("step")
    batch.rename_attribute("next", "step")
    batch.insert_edges([0], [1], [time.time_ns() // 10**6], edge_type=PINGS)


def visits_by_mirror(graph, users):
    """These users must have all of the mirror's edges.

    `edges` would sample from every user that was ever numbered. A daemon's samplers keep the
    working memory of their largest request, which would then grow for as long as the soak runs.
    """
    sampler = ag.HeteroNeighborSampler(graph, ag.SamplingConfig([-1]))
    batch = sampler.sample_neighbors("user", users)
    places, own = batch.edge_index[VISITED_BY]
    assert len(own) == graph.schema.edge_types[VISITED_BY].count, "another user has a visit"
    return [batch.n_id["user"][own].tolist(), batch.n_id["place"][places].tolist()]


def check_graph(graph):
    """For a snapshot or a static graph. Returns the number of steps that it has."""
    users = graph.schema.node_types["user"]
    steps = np.arange(1, users.count + 1)
    visits, kept = steps[-KEPT_VISITS:], steps[-KEPT_USERS:]
    ends = [(visits - 1).tolist(), (visits % PLACES).tolist()]
    assert graph.edges(VISITS).tolist() == visits_by_mirror(graph, visits - 1) == ends
    assert graph.edge_ids(VISITS).tolist() == (2 * visits - 2).tolist()
    assert users.count - users.deleted == len(kept), "a user was not erased"
    names = [user(step) for step in kept]
    assert graph.external_ids(kept - 1, "user").tolist() == names
    assert graph.node_ids(names, "user").tolist() == (kept - 1).tolist()
    assert (graph.get_features("joined", kept - 1) == kept[:, None]).all(), "a row is another's"
    visitors = np.bincount(steps % PLACES, minlength=PLACES)
    assert (graph.get_features("visitors", range(PLACES)) == visitors).all(), "an addition is off"
    assert (graph.get_features("step", range(PLACES)) == users.count).all(), "a column is stale"
    return users.count


def check_batch(batch):
    """For all the neighbors of all places."""
    users, places = batch["user"], batch["place"]
    latest = int(places.step[0, 0])
    assert (places.step == latest).all(), "a column is partly stale"
    assert int(places.visitors.sum()) == latest, "two columns differ in age"
    assert sorted(users.n_id.tolist()) == list(range(latest)[-KEPT_VISITS:]), "a column is stale"
    assert (users.joined == users.n_id[:, None] + 1).all(), "a row is another's"


def check_expiry(graph):
    """The pings that are left are the newest. Returns how many have expired."""
    steps, left = graph.schema.node_types["user"].count, sorted(graph.edge_ids(PINGS))
    assert left == list(range(steps - len(left), steps)), "a ping expired before an older one"
    return steps - len(left)


def users_in_files(path):
    """The steps of the users whose ids are anywhere in a data directory, which may be in use."""
    found = set()
    for folder, _, names in os.walk(path):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                found.update(re.findall(rb"<user (\d+)>", Path(folder, name).read_bytes()))
    return set(map(int, found))
