"""Random TensorFrames of every stype, and a comparison that is stricter than theirs."""

import torch
import torch_frame
from torch_frame import TensorFrame, stype
from torch_frame.data import MultiEmbeddingTensor, MultiNestedTensor
from torch_geometric.data import HeteroData

BUYS = ("user", "buys", "item")
BOUGHT = ("item", "rev_buys", "user")
DENSE = (stype.numerical, stype.categorical, stype.timestamp, stype.embedding)
LISTS = (stype.multicategorical, stype.sequence_numerical, stype.text_tokenized)


def nested(rows, columns, dtype):
    offset = torch.cat([torch.zeros(1), torch.randint(4, (rows * columns,)).cumsum(0)]).long()
    values = (torch.rand(int(offset[-1])) * 100).to(dtype)
    return MultiNestedTensor(rows, columns, values, offset)


def random_frame(rows, stypes=DENSE + LISTS, y=False, prefix=""):
    numbers = torch.randn(rows, 3)
    features = {
        stype.numerical: numbers.masked_fill(numbers > 1, torch.nan),
        stype.categorical: torch.randint(-1, 5, (rows, 2)),
        stype.timestamp: torch.randint(12, (rows, 1, 7)),
        stype.embedding: MultiEmbeddingTensor(
            rows, 2, torch.rand(rows, 9), torch.tensor([0, 4, 9])
        ),
        stype.multicategorical: nested(rows, 1, torch.int64),
        stype.sequence_numerical: nested(rows, 3, torch.float32),
        stype.text_tokenized: {
            "input_ids": nested(rows, 2, torch.int64),
            "attention_mask": nested(rows, 2, torch.bool),
        },
    }
    widths = dict(zip(features, (3, 2, 1, 2, 1, 3, 2), strict=True))
    return TensorFrame(
        {kind: features[kind] for kind in stypes},
        {kind: [f"{prefix}{kind} {i}" for i in range(widths[kind])] for kind in stypes},
        y=torch.randint(3, (rows,)) if y else None,
        num_rows=None if stypes else rows,
    )


def random_shop():
    """Frames on nodes and edges, under several names, with `y`, and without columns."""
    torch.manual_seed(0)
    pairs = torch.randperm(20 * 30)[:90]
    edges = torch.stack([pairs // 30, pairs % 30])
    data = HeteroData()
    data["user"].tf = random_frame(20, y=True)
    data["user"].bare = random_frame(20, ())
    data["item"].tf = random_frame(30, (stype.embedding, stype.numerical), prefix="item ")
    data["item"].time = torch.arange(30)
    data["unreached"].tf = random_frame(4)
    data[BUYS].edge_index, data[BOUGHT].edge_index = edges, edges.flip(0)
    data[BUYS].edge_attr = random_frame(90, (stype.categorical, stype.sequence_numerical))
    return data


def _assert_same_feature(ours, theirs):
    assert type(ours) is type(theirs)
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs)
        for key in theirs:
            _assert_same_feature(ours[key], theirs[key])
    elif isinstance(theirs, torch.Tensor):
        torch.testing.assert_close(ours.cpu(), theirs, rtol=0, atol=0, equal_nan=True)
    elif theirs is not None:
        ours.validate()
        assert (vars(ours).keys(), ours.shape) == (vars(theirs).keys(), theirs.shape)
        if len(theirs):  # Without rows, PyTorch Frame forgets the type and the width.
            _assert_same_feature(ours.values, theirs.values)
            _assert_same_feature(ours.offset, theirs.offset)


def assert_same_frame(ours, theirs):
    assert type(ours) is torch_frame.TensorFrame
    ours.validate()
    assert (vars(ours).keys(), len(ours)) == (vars(theirs).keys(), len(theirs))
    assert list(ours.col_names_dict.items()) == list(theirs.col_names_dict.items())
    assert ours._col_to_stype_idx == theirs._col_to_stype_idx
    _assert_same_feature(ours.feat_dict, theirs.feat_dict)
    _assert_same_feature(ours.y, theirs.y)


def assert_frames_follow_ids(batches, data):
    """Each batch has the data's frames, sliced by its ids, and none of their parts."""
    rows = 0
    for batch in batches:
        for whole in data.stores:
            store = batch.stores[0] if whole._key is None else batch[whole._key]
            assert not [name for name in store if "." in name]
            for name, frame in whole.items():
                if isinstance(frame, TensorFrame):
                    ids = store.n_id if whole.is_node_attr(name) else store.e_id
                    assert_same_frame(store[name], frame[ids.cpu()])
                    rows += len(ids)
    assert rows > 0
