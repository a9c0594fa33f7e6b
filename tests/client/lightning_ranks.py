"""Trains under Lightning with two ranks, for test_drop_in.py. Usage: lightning_ranks.py DIRECTORY

Lightning starts the second rank itself, by running this file again.
"""

import sys

import pytorch_lightning as lightning
import torch
import torch.distributed as dist
from pytorch_lightning.callbacks import ModelCheckpoint
from torch_geometric.data import Data
from torch_geometric.data.lightning import LightningNodeData

from aethergraph.pytorch import LinkNeighborLoader, NeighborLoader, NeighborSampler

NODES = torch.arange(8)
RING = Data(NODES[:, None].float(), torch.stack([NODES, NODES.roll(-1)]), y=NODES)


class Recorder(lightning.LightningModule):
    def __init__(self, make_loader=None):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(()))
        self.make_loader = make_loader
        self.batches = []

    def train_dataloader(self):
        return self.make_loader()

    def training_step(self, batch):
        self.batches.append(batch)
        return self.weight * batch.x.sum()

    def validation_step(self, batch):
        assert batch.num_nodes == 3 * batch.batch_size

    def predict_step(self, batch):
        return batch.input_id.tolist()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


def trainer(**options):
    quiet = dict.fromkeys(
        ["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False
    )
    ranks = {"accelerator": "cpu", "devices": 2, "strategy": "ddp", "max_epochs": 2}
    return lightning.Trainer(default_root_dir=sys.argv[1], **quiet | ranks | options)


def assert_shared(own):
    """Each rank has half of the inputs, and together they have all."""
    dist.all_gather_object(both := [None, None], own)
    assert len(own) == 4
    assert sorted(both[0] + both[1]) == list(range(8))


def fit(model, **data):
    trainer().fit(model, **data)
    inputs = [int(position) for batch in model.batches for position in batch.input_id]
    assert_shared(inputs[:4])
    assert_shared(inputs[4:])
    assert inputs[:4] != inputs[4:]
    return model.batches


def nodes(**options):
    return NeighborLoader(RING, [1], batch_size=2, shuffle=True, attrs=["x"], seed=1, **options)


lightning.seed_everything(0, workers=True)
fit(Recorder(nodes))
fit(Recorder(lambda: nodes(rank="auto")))
fit(Recorder(lambda: LinkNeighborLoader(RING, [1], batch_size=2, shuffle=True)))
# A loader that was made outside the hooks is rebuilt from its attributes, with our options too.
batches = fit(Recorder(), train_dataloaders=nodes(direction="out"))
assert all("y" not in batch and batch.batch_size == 2 for batch in batches)
assert all((batch.n_id[0] + 1) % 8 in batch.n_id for batch in batches)

sampler = NeighborSampler(RING, [1], disjoint=True)
module = LightningNodeData(
    RING,
    input_train_nodes=NODES,
    input_val_nodes=NODES,
    node_sampler=sampler,
    batch_size=2,
    eval_loader_kwargs={"num_neighbors": [1, 1]},
)
fit(Recorder(), datamodule=module)

for loader in (nodes(), nodes(rank="auto")):
    predicted = trainer().predict(Recorder(), loader)
    assert_shared([position for batch in predicted for position in batch])


def seen(model, make_loader, checkpoint=None, **options):
    trainer(max_epochs=3, **options).fit(model, make_loader(), ckpt_path=checkpoint)
    return [batch.n_id.tolist() for batch in model.batches]


# Each rank goes on as if it had not stopped, from the one checkpoint that the first rank wrote.
for name, make in {"theirs": nodes, "ours": lambda: nodes(rank="auto")}.items():
    folder = f"{sys.argv[1]}/{name}"
    saving = [
        ModelCheckpoint(folder, "{epoch}", save_top_k=-1),
        ModelCheckpoint(folder, "{step}", save_top_k=-1, every_n_train_steps=1),
    ]
    whole = seen(Recorder(), make, callbacks=saving, enable_checkpointing=True)
    assert len(whole) == 6
    for checkpoint, done in {"epoch=0": 2, "step=2": 2, "step=3": 3}.items():
        assert seen(Recorder(), make, f"{folder}/{checkpoint}.ckpt") == whole[done:], checkpoint
    model = Recorder(make)
    assert seen(model, lambda: None, reload_dataloaders_every_n_epochs=1) == whole
print("passed", flush=True)
