"""The soak's writes by external ids, with expiry, erasure and changing columns.

Step n is one batch, which adds the user "user-n". So the users count the steps that were applied,
and all else that the graph shows must follow from that count.
"""

import time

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
    for name in "visitors", "step":
        graph.add_attribute(name, "int64", node_type="place")


def write(batch, step):
    users, places = ag.External([f"user-{step}"] * 2), ag.External([step % PLACES] * 2)
    batch.insert_edges(users, places, [step] * 2, edge_type=VISITS)
    batch.delete_edges_by_id([2 * step - 1], edge_type=VISITS)
    batch.delete_edges_before(step - KEPT_VISITS + 1, edge_type=VISITS)
    batch.delete_nodes(ag.External(f"user-{step - KEPT_USERS}"), node_type="user")
    batch.update_features("visitors", places[:1], [1], op="add")
    batch.replace_attribute("next", np.full(PLACES, step), node_type="place")
    batch.drop_attribute("step")
    batch.rename_attribute("next", "step")
    batch.insert_edges([0], [1], [time.time_ns() // 10**6], edge_type=PINGS)


def check_graph(graph):
    """For a snapshot or a static graph. Returns the number of steps that it has."""
    users = graph.schema.node_types["user"]
    steps = np.arange(1, users.count + 1)
    visits, kept = steps[-KEPT_VISITS:], steps[-KEPT_USERS:]
    ends = [(visits - 1).tolist(), (visits % PLACES).tolist()]
    assert graph.edges(VISITS).tolist() == graph.edges(VISITED_BY)[::-1].tolist() == ends
    assert graph.edge_ids(VISITS).tolist() == (2 * visits - 2).tolist()
    assert users.count - users.deleted == len(kept), "a user was not erased"
    assert graph.external_ids(kept - 1, "user").tolist() == [f"user-{step}" for step in kept]
    visitors = np.bincount(steps % PLACES, minlength=PLACES)
    assert (graph.get_features("visitors", range(PLACES)) == visitors).all(), "an addition is off"
    assert (graph.get_features("step", range(PLACES)) == users.count).all(), "a column is stale"
    return users.count
