"""Runs each benchmark beside its baseline, and prints the ratio with its target."""

import argparse
import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial

from . import (
    business,
    caching,
    chart,
    disk,
    gpu,
    gpu_caching,
    harness,
    importing,
    ingest,
    kernels,
    live,
    live_costs,
    methods,
    modes,
    predictions,
    quantizing,
    ragged,
    ray_data,
    rdma,
    relational,
    release,
    reorder,
    replication,
    samplers,
    sampling,
    serving,
    shards,
    tables,
    tenfold,
    trainers,
    training,
    whole_graph,
    yardstick,
)
from .workload import Workload

BENCHMARKS: dict[str, Callable[[harness.Run], None]] = {
    "sampling": sampling.sampling_only,
    "embedded": sampling.embedded,
    "shm": sampling.shared_memory,
    "shm-overhead": sampling.shared_memory_overhead,
    "tcp": sampling.tcp,
    "small": sampling.small_batches,
    "threads": sampling.two_threads,
    "metrics": sampling.metrics,
    "yardstick": yardstick.distance,
    "epoch": training.epoch,
    "epoch-sparse": partial(training.epoch, sparse=True),
    "predict": training.prediction,
    "infer": whole_graph.inference,
    "clusters": whole_graph.clusters,
    "open": serving.open_time,
    "memory": serving.peak_memory,
    "trainers": trainers.total_memory,
    "ray": ray_data.through_ray,
    "shards": shards.costs,
    "cache": caching.all_rows,
    "cache-writes": caching.changing_rows,
    "cache-fifth": caching.a_fifth,
    "walks": samplers.walks,
    "temporal-neighbors": samplers.temporal_neighbors,
    "blocks": samplers.blocks,
    "labor": samplers.labor,
    "hgt": methods.hgt,
    "pinsage": methods.pinsage,
    "negatives": methods.negatives,
    "q8": quantizing.speed,
    "q8-accuracy": quantizing.accuracy,
    "text": ragged.text,
    "cache-ray": partial(ray_data.through_ray, cached=True),
    "cache-gpu": lambda run: gpu_caching.main(run.workload.directory),
    "inserts": live.inserts,
    "durable": live.durable,
    "delta": live.delta,
    "updated": live.updated,
    "writer": live.under_writes,
    "freshness": live.freshness,
    "latency": live.latency,
    "churn": live.churn,
    "checkpoint": partial(live.checkpoints, index="in"),
    "checkpoint-both": partial(live.checkpoints, index="both"),
    "patched": live_costs.patched_rows,
    "hub": live_costs.hub,
    "full-speed": live_costs.full_speed,
    "two-indexes": live_costs.two_indexes,
    "one-seed": predictions.one_seed,
    "beside": predictions.beside_a_trainer,
    "types": predictions.many_types,
    "text-ids": business.text_inserts,
    "id-memory": business.id_memory,
    "expiry": business.expiry,
    "retain": business.retention,
    "in-sync": replication.in_sync,
    "catch-up": replication.catching_up,
    "failover": replication.failover,
    "hetero": modes.heterogeneous,
    "temporal": modes.temporal,
    "temporal-shuffled": partial(modes.temporal, shuffled=True),
    "weighted": modes.weighted,
    "disjoint": modes.disjoint,
    "links": modes.links,
    "frames": relational.against_pyg,
    "modularity": reorder.modularity,
    "aligned": reorder.aligned,
    "accuracy": reorder.aligned_accuracy,
    "reorder": reorder.reorder_time,
    "import": importing.against_numpy,
    "import-memory": importing.within_memory,
    "import-scale": importing.scaling,
    "tables": tables.against_data_frames,
    "gather": disk.cold_gather,
    "disk-epoch": disk.epoch_on_disk,
    "udp": ingest.datagrams,
    "kafka": ingest.kafka,
    "kafka-broker": ingest.kafka_json,
    "visible": ingest.visible,
    "xdp": ingest.xdp,
    "rdma": rdma.on_soft_roce,
    "compact": rdma.compaction,
    "gpu": lambda _: gpu.main(),
    "tenfold": tenfold.growth,
    "release": release.against_first_release,
    "kernels": kernels.kernels,
    "chart": lambda _: chart.draw(),
}


def main() -> None:
    parser = argparse.ArgumentParser("./dev bench", description=__doc__)
    parser.add_argument(
        "names", metavar="NAME", nargs="*", help=f"of {', '.join(BENCHMARKS)} [all]"
    )
    parser.add_argument(
        "--scale", type=float, default=1.0, help="of the workload; targets are for 1"
    )
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {', '.join(unknown)}")

    if len(arguments.names) == 1:
        run = harness.Run(
            Workload(arguments.scale), arguments.rounds, sorted(os.sched_getaffinity(0))
        )
        BENCHMARKS[arguments.names[0]](run)
        return
    print(harness.hardware(), flush=True)
    # A process each, so that none inherits another's memory, threads or pinning.
    options = [f"--scale={arguments.scale}", f"--rounds={arguments.rounds}"]
    for name in arguments.names or BENCHMARKS:
        subprocess.run([sys.executable, "-m", "benchmarks", name, *options], check=True)


if __name__ == "__main__":
    main()
