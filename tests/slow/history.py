"""What the clients of a cluster saw, and the checker that judges it.

Each write has a value of its own, and adds that to a total. Epochs are counted in writes, so the
contents of an epoch are the sum of that many values.
"""

from collections import Counter
from dataclasses import dataclass, field
from itertools import accumulate


@dataclass(frozen=True)
class Write:
    value: int
    epoch: int | None  # None if it was not acknowledged, and so may or may not be applied.


@dataclass(frozen=True)
class Read:
    epoch: int
    total: int


@dataclass
class History:
    """Each connection's calls, in the order in which it made them."""

    calls: dict[str, list[Write | Read]] = field(default_factory=dict)

    def count(self, kind):
        calls = (call for made in self.calls.values() for call in made)
        return sum(isinstance(call, kind) and call.epoch is not None for call in calls)

    def violations(self, applied):
        """Yields the broken promises, given the values that the graph has in the end, in order."""
        totals = [0, *accumulate(applied)]
        epochs = {value: epoch for epoch, value in enumerate(applied, 1)}
        written = {c.value for made in self.calls.values() for c in made if isinstance(c, Write)}
        for value, times in Counter(applied).items():
            if times > 1:
                yield f"{value} was applied twice"
            if value not in written:
                yield f"the graph has {value}, which nobody wrote"
        for name, made in self.calls.items():
            seen = 0
            for call in made:
                match call:
                    case Write(_, None):
                        continue
                    case Write(value, _) if value not in epochs:
                        yield f"{name}: {value} was acknowledged, but is lost"
                    case Write(value, epoch) if epochs[value] != epoch:
                        yield f"{name}: {value} was acknowledged at epoch {epoch}, but is elsewhere"
                    case Read(epoch, total) if totals[epoch : epoch + 1] != [total]:
                        yield f"{name}: epoch {epoch} has two contents"
                    case Read(epoch, _) if epoch < seen:
                        yield f"{name} read backwards, from epoch {seen} to {epoch}"
                seen = max(seen, call.epoch)
