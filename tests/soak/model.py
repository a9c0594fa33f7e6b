"""The writes of the soak, and the graph that they must give.

Each writer owns some groups of nodes, each a hub and its members. Its step n is one batch: it
gives group n % GROUPS other edges, sets all of that group's rows to n, and adds a node to the
writer's ledger. So a ledger counts the steps that were applied, and what a group shows must all
come from one step.
"""

import numpy as np

import aethergraph as ag

from . import business

LOSSY = ("udp", "xdp")  # Any of their steps may be lost.
WRITERS = ("grpc", "kafka", *LOSSY)
GROUPS, MEMBERS, WIDTH = 64, 16, 4
EDGES = ("node", "joins", "node")
HUBS = np.arange(len(WRITERS) * GROUPS) * (MEMBERS + 1)


def create():
    counts = {"node": len(HUBS) * (MEMBERS + 1)} | dict.fromkeys(WRITERS, 0)
    graph = ag.DynamicGraph.from_graph(ag.HeteroGraph.from_edge_arrays(counts, {EDGES: ([], [])}))
    graph.add_attribute("x", "int64", WIDTH, node_type="node")
    business.create(graph)
    return graph


def hubs_of(writer):
    return HUBS.reshape(len(WRITERS), GROUPS)[WRITERS.index(writer)]


def steps_after(latest, groups):
    """The step that each of a writer's groups shows, once its steps up to `latest` are applied."""
    return np.maximum(latest - (latest - groups) % GROUPS, 0)


def linked(hub, step):
    """The members that have an edge to the hub after that step."""
    return [hub + 1 + i for i in range(MEMBERS) if step * 2654435761 >> 7 + i & 1]


def events(writer, step):
    """Steps count from 1. These are in the JSON of Kafka's messages."""
    hub = int(hubs_of(writer)[step % GROUPS])
    group, chosen = list(range(hub, hub + MEMBERS + 1)), linked(hub, step)
    return [
        {"op": "delete", "type": "joins", "src": group[1:], "dst": [hub] * MEMBERS},
        {"type": "node", "id": group, "x": [[step] * WIDTH] * len(group)},
        {"type": "joins", "src": chosen, "dst": [hub] * len(chosen)},
        {"op": "add_nodes", "type": writer, "count": 1},
    ]


def write(target, writer, step):
    """To a transaction or an EventSender."""
    delete, update, insert, _ = events(writer, step)
    target.delete_edges(delete["src"], delete["dst"], edge_type=EDGES)
    target.update_features("x", update["id"], np.array(update["x"]), node_type="node")
    target.insert_edges(insert["src"], insert["dst"], edge_type=EDGES)
    target.add_nodes(1, node_type=writer)


def check_sample(ids, x, edge_index, seeds):
    """For all the neighbors of some hubs. Returns the step that each shows."""
    src, dst = edge_index
    assert (x == x[:, :1]).all(), "a row is torn"
    assert (x[src] == x[dst]).all(), "a group's rows are from different steps"
    for seed, hub in enumerate(ids[:seeds].tolist()):
        step = int(x[seed, 0])
        assert sorted(ids[src[dst == seed]]) == linked(hub, step), "edges and rows differ in age"
    hubs, steps = ids[:seeds], x[:seeds, 0]
    for writer in WRITERS:
        own = np.isin(hubs, hubs_of(writer))
        shown, groups = steps[own], hubs[own] // (MEMBERS + 1) % GROUPS
        assert ((shown % GROUPS == groups) | (shown == 0)).all(), "a step is in another's group"
        if writer not in LOSSY:
            expected = steps_after(shown.max(initial=0), groups)
            assert (shown == expected).all(), "groups are from different epochs"
    return steps


def check_graph(graph):
    """For a snapshot or a static graph. Returns the ledgers."""
    sampler = ag.HeteroNeighborSampler(graph, ag.SamplingConfig([-1]))
    ledgers = {writer: graph.schema.node_types[writer].count for writer in WRITERS}
    for writer, count in ledgers.items():
        batch = sampler.sample_neighbors("node", hubs_of(writer))
        ids = batch.n_id["node"]
        x = graph.get_features("x", ids, node_type="node")
        steps = check_sample(ids, x, batch.edge_index[EDGES], GROUPS)
        assert writer in LOSSY or steps.max() == count, f"{writer}'s rows are not of step {count}"
    return ledgers | {"business": business.check_graph(graph)}
