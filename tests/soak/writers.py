"""The soak's writers. Each keeps on through a daemon's absence, until it is told to stop.

`sent` has each writer's last step: acknowledged for gRPC and Kafka, and only sent for datagrams.
"""

import json

import aethergraph as ag

from . import business, model
from .outages import through_outages

TOPIC = "soak"


def by_grpc(address, writer, sent, stop):
    graph = ag.connect(address, "tcp")
    while not stop.wait(0.02 if writer == "grpc" else 0.05):
        step = sent[writer] + 1
        with through_outages():
            with graph.transaction(key=f"{writer} {step}") as batch:
                if writer == "grpc":
                    model.write(batch, writer, step)
                else:
                    business.write(batch, step)
            sent[writer] = step


def by_kafka(cluster, parts, sent, stop):
    while not stop.wait(0.4):
        if sent["kafka"] > parts["kafka"] + 2000:
            continue  # The mock broker keeps only a few thousand.
        steps = range(sent["kafka"] + 1, sent["kafka"] + 41)
        cluster.produce_lines(TOPIC, [json.dumps(model.events("kafka", step)) for step in steps])
        sent["kafka"] = steps[-1]


def by_datagrams(sender, writer, sent, stop):
    with sender:
        while not stop.wait(0.05):
            for _ in range(4):
                sent[writer] += 1
                model.write(sender, writer, sent[writer])
                sender.flush()  # One datagram, so one message.
