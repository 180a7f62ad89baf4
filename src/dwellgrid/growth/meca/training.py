"""Train the SE-ResUNet on patches, and predict with it. Arrays go in and come out as NumPy's."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dwellgrid.growth.meca.network import SEResUNet

# The patches in a batch, as in the paper.
_BATCH_SIZE = 16
# One city would fill one batch, and a step an epoch is too few to learn in. So batches shrink, to
# no less than two patches, until an epoch has about this many steps.
_STEPS_IN_SMALL_EPOCH = 8
# This is Adam's own default.
_LEARNING_RATE = 1e-3
# A square can be turned to face this many ways.
_ORIENTATIONS = 4

# A driver's spread is divided by, so that of a constant driver is raised to this.
_LEAST_SPREAD = 1e-6
# All the axes but the drivers', in an array shaped (patch, driver, row, column).
_PATCH_AND_CELL_AXES = (0, 2, 3)


@dataclass(frozen=True)
class Network:
    """A trained network, with the scaling of its inputs and outputs.

    Attributes
    ----------
    module : SEResUNet
        The network itself.
    centre, spread : numpy.ndarray
        The mean and the standard deviation of each driver's inverse hyperbolic sine in training.
    mean_height_m : float
        The mean height of the urban cells, which is the unit of the module's heights.
    losses : list of float
        The training loss of each epoch.
    """

    module: SEResUNet
    centre: NDArray[np.float32]
    spread: NDArray[np.float32]
    mean_height_m: float
    losses: list[float]

    def predict(
        self, drivers: NDArray[np.float32]
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Predict the suitability and the height of every cell in some patches.

        Parameters
        ----------
        drivers : numpy.ndarray
            Values in their own units, shaped (patch, driver, row, column). NaN is read as the mean.

        Returns
        -------
        suitability : numpy.ndarray
            The chance that each cell is urban, shaped (patch, row, column).
        height_m : numpy.ndarray
            Its height if it is urban, in the same shape.
        """
        scaled = np.nan_to_num((_squash(drivers) - self.centre) / self.spread)
        batches = torch.from_numpy(scaled).split(_BATCH_SIZE)
        device = self.module.log_sigma.device
        with torch.inference_mode():
            outputs = [self.module(batch.to(device)) for batch in batches]
            logits, heights = zip(*outputs, strict=True)
            logit = torch.cat(logits).cpu()
            height = torch.cat(heights).cpu()
            return torch.sigmoid(logit).numpy(), height.numpy() * self.mean_height_m


def train(
    drivers: NDArray[np.float32],
    urban: NDArray[np.float32],
    height_m: NDArray[np.float32],
    epochs: int,
    seed: int,
) -> Network:
    """Fit a network with Adam on a cosine schedule, on CUDA where there is one.

    Parameters
    ----------
    drivers : numpy.ndarray
        Values in their own units, shaped (patch, driver, row, column). NaN is read as the mean.
    urban : numpy.ndarray
        1 on urban land, 0 on open land and NaN where it is unknown, shaped (patch, row, column).
    height_m : numpy.ndarray
        Each cell's height, in the same shape. It is learned on urban cells only, since open land
        would teach a height of zero.
    epochs : int
        How many times every patch is seen.
    seed : int
        Decides the first weights, the batches and their turns. torch's own state is left as it was.

    Returns
    -------
    Network
        The network, ready to predict.
    """
    squashed = np.ma.masked_invalid(_squash(drivers))
    means = squashed.mean(_PATCH_AND_CELL_AXES, keepdims=True).filled(0)
    deviations = squashed.std(_PATCH_AND_CELL_AXES, keepdims=True).filled(1)
    centre = means.astype(np.float32)
    spread = deviations.clip(min=_LEAST_SPREAD).astype(np.float32)
    scaled = (squashed.filled(np.nan) - centre) / spread

    urban_height_m = np.where(urban == 1, height_m, np.nan)
    known_heights = max(np.isfinite(urban_height_m).sum(), 1)
    # A city with no volume has no heights, and any unit will do.
    mean_height_m = float(np.nansum(urban_height_m) / known_heights) or 1.0

    device = "cuda" if torch.cuda.is_available() else "cpu"
    inputs = _as_tensor(scaled, device).nan_to_num_()
    urban_target = _as_tensor(urban, device)
    height_target = _as_tensor(urban_height_m / mean_height_m, device)

    with torch.random.fork_rng(), torch.backends.cudnn.flags(enabled=True, deterministic=True):
        torch.manual_seed(seed)
        module = SEResUNet(drivers.shape[1]).to(device)
        optimiser = torch.optim.Adam(module.parameters(), lr=_LEARNING_RATE)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs)
        losses = []
        for _ in range(epochs):
            losses.append(_train_epoch(module, optimiser, inputs, urban_target, height_target))
            schedule.step()
    return Network(module.eval(), centre, spread, mean_height_m, losses)


def _train_epoch(
    module: SEResUNet,
    optimiser: torch.optim.Optimizer,
    drivers: Tensor,
    urban: Tensor,
    height: Tensor,
) -> float:
    """Learn from every patch once, in random batches, and give the batches' mean loss."""
    patches = len(drivers)
    batch_size = min(max(patches // _STEPS_IN_SMALL_EPOCH, 2), _BATCH_SIZE)
    losses = []
    for batch in torch.randperm(patches).split(batch_size):
        # A city has few patches, and turning them keeps the network from reciting them.
        quarter_turns = int(torch.randint(_ORIENTATIONS, ()))
        turned = [part[batch].rot90(quarter_turns, (-2, -1)) for part in (drivers, urban, height)]
        loss = module.loss(*turned)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return float(np.mean(losses))


def _as_tensor(values: np.ndarray, device: str) -> Tensor:
    return torch.as_tensor(values, dtype=torch.float32, device=device)


def _squash(drivers: NDArray[np.float32]) -> NDArray[np.float32]:
    """Shrink large values of either sign, much as a logarithm would.

    People, GDP and distances span many powers of ten, and elevation can be negative.
    """
    return np.arcsinh(drivers)
