"""The loader of RelBench's recommendation loop, against RelBench's own."""

import pytest
import relbench.modeling.loader
import torch
from support import chi_square_passes
from support.tensor_frames import assert_frames_follow_ids, random_shop

import aethergraph as ag
from aethergraph.pytorch.relbench import LinkNeighborLoader

# Row i of the task is user i, who will buy the items i, i + 1 and i + 2.
WILL_BUY = sum(torch.eye(20, 30).roll(shift, 1) for shift in range(3)).bool()
TIMES = torch.tensor([10] * 9 + [20] * 11)


def make(loader, data, **options):
    defaults = {
        "src_nodes": ("user", torch.arange(20)),
        "dst_nodes": ("item", WILL_BUY.to_sparse_csr()),
        "num_dst_nodes": 30,
        "src_time": TIMES,
        "time_attr": "time",
        "batch_size": 4,
    }
    return loader(data, [-1, -1], **defaults | options)


def seeds(batch, name):
    return batch[name].n_id[: batch[name].batch_size]


def trees(batch):
    return [sorted(zip(s.batch.tolist(), s.n_id.tolist(), strict=True)) for s in batch.node_stores]


def test_batches_are_as_relbenchs(host):
    data = random_shop()
    options = {"batch_size": 6}
    ours = make(LinkNeighborLoader, host(ag.Graph.from_pyg(data)), **options)
    theirs = make(relbench.modeling.loader.LinkNeighborLoader, data, **options)
    assert len(ours) == len(theirs) == 4
    for (users, liked, others), expected in zip(ours, theirs, strict=True):
        assert trees(users) == trees(expected[0])
        assert users["user"].input_id.equal(expected[0]["user"].input_id)
        assert WILL_BUY[seeds(users, "user"), seeds(liked, "item")].all()
        for batch in liked, others:
            assert batch["item"].seed_time.equal(expected[1]["item"].seed_time)
        assert_frames_follow_ids([users, liked, others], data)


def test_rows_of_one_time_share_a_batch():
    data = random_shop()
    ours = make(LinkNeighborLoader, data, share_same_time=True)
    assert len(ours) == len(
        make(relbench.modeling.loader.LinkNeighborLoader, data, share_same_time=True)
    )
    rows = torch.stack([seeds(users, "user") for users, _, _ in ours])
    assert len(rows) == len(ours)
    assert len(rows.unique()) == 16
    assert TIMES[rows].eq(TIMES[rows[:, :1]]).all()


def test_draws_are_even_and_follow_the_seed():
    def draws(loader):
        ((users, liked, others),) = loader
        return torch.stack([seeds(liked, "item") - seeds(users, "user"), seeds(others, "item")])

    loader = make(LinkNeighborLoader, random_shop(), batch_size=20, shuffle=True, seed=1, attrs=[])
    passes = [draws(loader) for _ in range(40)]
    liked, others = torch.cat(passes, 1)
    assert chi_square_passes(liked.bincount(), [1] * 3)
    assert chi_square_passes(others.bincount(), [1] * 30)
    loader.set_epoch(3)
    assert draws(loader).equal(passes[3])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dst_nodes": ("item", WILL_BUY)}, "sparse CSR"),
        ({"dst_nodes": ("item", torch.zeros(20, 30).to_sparse_csr())}, "row 0 .* no destination"),
        ({"src_time": TIMES[1:]}, "19 rows"),
        ({"src_time": None, "share_same_time": True}, "needs src_time"),
        ({"src_nodes": ("nobody", [0])}, "nobody"),
        ({"sampler": range(3)}, "takes no sampler"),
    ],
)
def test_wrong_arguments_are_refused(options, message):
    with pytest.raises(ag.InvalidArgumentError, match=message):
        make(LinkNeighborLoader, random_shop(), **options)
