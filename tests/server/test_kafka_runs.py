"""Messages that are alike are applied together, with the effect that they have one by one."""

import json
import random

import pytest
from support import eventually

import aethergraph as ag
from rigs.kafka import MockCluster
from rigs.metrics import dropped, metric


def declare(path):
    with ag.DynamicGraph.open(path) as graph:
        graph.add_node_type("user", ids="text")
        graph.add_node_type("item", ids="int64")
        for triple in (
            ("user", "follows", "user"),
            ("user", "knows", "user"),
            ("user", "rates", "item"),
        ):
            graph.add_edge_type(triple, timed=True)
            graph.add_attribute("score", "int16", edge_type=triple[1])
        graph.set_reverse("knows", "knows")
    return path


def random_events(rng):
    """Runs of one type and form, with a few events in them that are refused."""
    for _ in range(60):
        relation = rng.choice(["follows", "knows", "rates"])
        form = rng.choice([{"ids": "external"}] * 3 + [{"ids": "external", "create": False}, {}])
        src, dst = (rng.choice([int, str]) if form else int for _ in range(2))
        for _ in range(rng.randrange(1, 20)):
            ends = {"src": src(rng.randrange(2000 if form else 50)), "dst": dst(rng.randrange(300))}
            score = rng.choices([rng.randrange(9), 4.0, 0.5, 70_000], [60, 20, 1, 1])[0]
            yield {"type": relation, **form, **ends, "time": rng.randrange(1 << 60), "score": score}


def contents(daemon):
    graph = ag.connect(daemon.address)
    found = [dropped(daemon), metric(daemon, "ingest_events_total")]
    found.append(metric(daemon, "ingest_visible_seconds_count"))
    for relation in "follows", "knows", "rates":
        ids = graph.edge_ids(edge_type=relation)
        found.append(graph.edges(edge_type=relation).tolist())
        found += [
            graph.get_features(n, ids, edge_type=relation).tolist() for n in ("time", "score")
        ]
    return found


@pytest.mark.parametrize("seed", range(2))
def test_a_run_of_messages_gives_what_they_give_singly(serve, tmp_path, seed):
    events = list(random_events(random.Random(seed)))
    results = []
    with MockCluster() as kafka:
        # An event in an array is never joined with the next message.
        for topic, values in ("runs", events), ("singly", [[event] for event in events]):
            flags = f"--kafka={kafka.create(topic)}", "--event-ids=own", "--log-level=error"
            kafka.produce_lines(topic, map(json.dumps, values))
            daemon = serve(declare(tmp_path / topic), *flags)

            def done(daemon=daemon):
                return metric(daemon, "ingest_events_total") + sum(dropped(daemon).values())

            eventually(lambda: done() == len(events))
            results.append(contents(daemon))
    assert results[0] == results[1]
    assert results[0][0].keys() >= {"invalid", "out_of_range"}
    assert results[0][1] > len(events) / 2
