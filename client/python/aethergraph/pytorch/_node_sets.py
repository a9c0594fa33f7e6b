"""What the loaders share whose batches are the subgraphs of sets of nodes, and have no seeds."""

from __future__ import annotations

import abc
from typing import Any

from aethergraph.pytorch import _stand_ins
from aethergraph.pytorch.neighbor_loader import NeighborLoader


class NodeSetLoader(NeighborLoader):
    """Its inputs are sets of nodes. A subclass's `_draw_plan` replaces each with its members."""

    @abc.abstractmethod
    def _count_sets(self) -> int: ...

    @property
    def _has_own_hooks(self) -> bool:
        return False

    def _prepare(self) -> None:
        super()._prepare()
        sets = range(self._count_sets())
        samplers = _stand_ins.samplers_of(self._schedule, sets, self.generator)
        self.__dict__.update(samplers, dataset=sets)

    def _inputs_have_changed(self) -> bool:
        return self._target.graph.num_nodes != len(self._task.nodes)

    def _select_inputs(self) -> None:
        return None

    def _transformed_batch(self, batch: Any) -> Any:
        del batch["input_id"], batch["batch_size"]
        return super()._transformed_batch(batch)
