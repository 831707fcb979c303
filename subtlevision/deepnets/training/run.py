"""One network's training on its images, and again on parts of them for held-out outputs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from ...images import Frame
from ...store import make_key
from ..device import as_array
from .model import Inputs, Model
from .objectives import Objective
from .trainer import Reader, Trained, Trainer


@dataclass(eq=False)
class TrainingRun:
    """Images are read when a fit first needs them, and once for all the fits."""

    frames: list[Frame]
    objective: Objective
    trainer: Trainer
    make_reader: Callable[[], Reader]
    make_model: Callable[[], Model]
    make_optimizer: Callable[[Model], torch.optim.Optimizer]
    standardise: bool

    @cached_property
    def _read(self) -> Reader:
        return self.make_reader()

    def on_all(self) -> Trained:
        """The result of training on every image."""
        finished = self.trainer.finished()
        if finished is not None:
            return finished
        return self._fit(self.make_model(), self.trainer, np.arange(len(self.frames)))

    def outputs_after(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A dense head's values and features for every image, after training on only these."""
        trainer = replace(self.trainer, key=make_key(self.trainer.key, images))
        outputs_key = make_key(trainer.key, "outputs")
        outputs = trainer.workers.agree(trainer.store.get(outputs_key))
        if outputs is None:
            model = self.make_model()
            self._fit(model, trainer, images)
            outputs = self._outputs(model)
            trainer.store.put(outputs_key, outputs)
            trainer.store.discard(trainer.key)  # Its weights are of no more use.
        return outputs

    def _fit(self, model: Model, trainer: Trainer, images: np.ndarray) -> Trained:
        read_any = self._read

        def read(indices: np.ndarray, epoch: int) -> Inputs:
            return read_any(images[indices], epoch)

        objective = self.objective.take(images)
        model.start(read, objective.targets, self.standardise, trainer.seed)
        return trainer.fit(model, self.make_optimizer(model), objective, read)

    @torch.no_grad()
    def _outputs(self, model: Model) -> tuple[np.ndarray, np.ndarray]:
        size = self.trainer.batch_size
        batches = np.split(np.arange(len(self.frames)), range(size, len(self.frames), size))
        values, features = zip(*(model(self._read(batch, 0)) for batch in batches))
        return as_array(torch.cat(values)), as_array(torch.cat(features))
