"""A small job in Accelerate or Lightning. usage: frameworks.py FOLDER accelerate|lightning"""
import json
import os
import sys
from pathlib import Path

import torch
from torch.utils.data import DataLoader, TensorDataset

folder, framework = Path(sys.argv[1]), sys.argv[2]
torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.Tanh(), torch.nn.Linear(16, 1))
rows = TensorDataset(torch.randn(64, 8), torch.randn(64, 1))


def with_accelerate():
    from accelerate import Accelerator
    accelerator = Accelerator(cpu=True, gradient_accumulation_steps=2)
    wrapped, optimizer, loader = accelerator.prepare(
        model, torch.optim.SGD(model.parameters(), 0.1), DataLoader(rows, 4, shuffle=True))
    with accelerator.main_process_first():
        print("ready")
    for _ in range(2):
        for x, y in loader:
            with accelerator.accumulate(wrapped):
                loss = (wrapped(x) - y).square().mean()
                accelerator.backward(loss)
                optimizer.step()
                optimizer.zero_grad()
        accelerator.print(accelerator.gather(loss.detach()))
    accelerator.wait_for_everyone()


def with_lightning():
    import lightning

    class Task(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = model

        def training_step(self, batch, _):
            loss = (self.model(batch[0]) - batch[1]).square().mean()
            self.log("loss", loss, sync_dist=True, on_epoch=True)
            return loss

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    trainer = lightning.Trainer(accelerator="cpu", devices=int(os.environ["WORLD_SIZE"]),
                                strategy="ddp", max_epochs=2, default_root_dir=folder)
    trainer.fit(Task(), DataLoader(rows, 4, num_workers=1))


globals()[f"with_{framework}"]()
values = torch.nn.utils.parameters_to_vector(model.parameters()).tolist()
(folder / f"{os.environ['RANK']}.json").write_text(json.dumps({framework: values}))
