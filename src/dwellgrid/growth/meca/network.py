"""SE-ResUNet: one encoder of residual blocks with squeeze-and-excitation, and a U-Net decoder for each of two tasks."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

WIDTHS = (16, 32, 64, 128)
BATCH = 16


def _convolution(before: int, after: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(before, after, 3, stride, padding=1, bias=False), nn.BatchNorm2d(after)
    )


class _Residual(nn.Module):
    def __init__(self, before: int, after: int, stride: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            _convolution(before, after, stride), nn.ReLU(), _convolution(after, after)
        )
        self.excite = nn.Sequential(
            nn.Linear(after, after // 4), nn.ReLU(), nn.Linear(after // 4, after), nn.Sigmoid()
        )
        self.shortcut = nn.Conv2d(before, after, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        body = self.body(x)
        return torch.relu(body * self.excite(body.mean((2, 3)))[..., None, None] + self.shortcut(x))


class _Decoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stages = nn.ModuleList(
            _convolution(deep + skip, skip) for deep, skip in pairwise(WIDTHS[::-1])
        )
        self.head = nn.Conv2d(WIDTHS[0], 1, 1)

    def forward(self, levels: list[Tensor]) -> Tensor:
        x, *skips = levels[::-1]
        for stage, skip in zip(self.stages, skips, strict=True):
            x = torch.relu(stage(torch.cat([functional.interpolate(x, scale_factor=2), skip], 1)))
        return self.head(x)[:, 0]


class SEResUNet(nn.Module):
    """From patches of drivers to the logit of urban land, and to height over its mean."""

    def __init__(self, drivers: int) -> None:
        super().__init__()
        self.encoder = nn.ModuleList(
            _Residual(before, after, 2 if depth else 1)
            for depth, (before, after) in enumerate(pairwise((drivers, *WIDTHS)))
        )
        self.suitability, self.height = _Decoder(), _Decoder()
        self.log_sigma = nn.Parameter(torch.zeros(2))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        levels = [x := block(x) for block in self.encoder]
        return self.suitability(levels), functional.softplus(self.height(levels))

    def loss(self, drivers: Tensor, urban: Tensor, height: Tensor) -> Tensor:
        """``sum(loss / (2 sigma^2) + log sigma)`` over the two tasks. A target of NaN is not learned from."""
        logit, predicted = self(drivers)
        entropy = functional.binary_cross_entropy_with_logits(
            logit, urban.nan_to_num(), reduction="none"
        )
        squares = (predicted - height.nan_to_num()) ** 2
        losses = torch.stack([_mean(entropy, ~urban.isnan()), _mean(squares, ~height.isnan())])
        return (losses * torch.exp(-2 * self.log_sigma) / 2 + self.log_sigma).sum()


def _mean(values: Tensor, known: Tensor) -> Tensor:
    return (values * known).sum() / known.sum().clamp(min=1)


@dataclass(frozen=True)
class Network:
    """A trained network, with the scaling of its inputs and its training loss by epoch."""

    module: SEResUNet
    centre: NDArray[np.float32]
    spread: NDArray[np.float32]
    mean_height_m: float
    losses: list[float]

    def predict(
        self, drivers: NDArray[np.float32]
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Suitability, and height in metres, for patches shaped (patch, driver, row, column)."""
        scaled = torch.from_numpy(np.nan_to_num((_squash(drivers) - self.centre) / self.spread))
        with torch.inference_mode():
            parts = [
                self.module(batch.to(self.module.log_sigma.device)) for batch in scaled.split(BATCH)
            ]
            logit, height = (torch.cat(task).cpu() for task in zip(*parts, strict=True))
            return torch.sigmoid(logit).numpy(), height.numpy() * self.mean_height_m


def train(
    drivers: NDArray[np.float32],
    urban: NDArray[np.float32],
    height_m: NDArray[np.float32],
    epochs: int,
    seed: int,
) -> Network:
    """Fit with Adam on a cosine schedule, on CUDA where there is one. Height is learned on urban cells only."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    squashed = np.ma.masked_invalid(_squash(drivers))
    centre = squashed.mean((0, 2, 3), keepdims=True).filled(0).astype(np.float32)
    spread = squashed.std((0, 2, 3), keepdims=True).filled(1).clip(min=1e-6).astype(np.float32)
    height_m = np.where(urban == 1, height_m, np.nan)
    mean_height_m = float(np.nansum(height_m) / max(np.isfinite(height_m).sum(), 1)) or 1.0
    arrays = ((squashed.filled(np.nan) - centre) / spread, urban, height_m / mean_height_m)
    tensors = [torch.as_tensor(array, dtype=torch.float32, device=device) for array in arrays]
    tensors[0].nan_to_num_()
    with torch.random.fork_rng(), torch.backends.cudnn.flags(enabled=True, deterministic=True):
        torch.manual_seed(seed)
        module = SEResUNet(drivers.shape[1]).to(device)
        optimiser = torch.optim.Adam(module.parameters(), lr=1e-3)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs)
        losses = []
        for _ in range(epochs):
            losses.append(_epoch(module, optimiser, tensors))
            schedule.step()
    return Network(module.eval(), centre, spread, mean_height_m, losses)


def _epoch(module: SEResUNet, optimiser: torch.optim.Optimizer, tensors: list[Tensor]) -> float:
    losses = []
    patches = len(tensors[0])
    # One city would fill one batch, and a step an epoch is too few to learn in.
    for batch in torch.randperm(patches).split(min(max(patches // 8, 2), BATCH)):
        turns = int(
            torch.randint(4, ())
        )  # A city has few patches; turning them keeps the network from reciting them.
        loss = module.loss(*(tensor[batch].rot90(turns, (-2, -1)) for tensor in tensors))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return float(np.mean(losses))


def _squash(drivers: NDArray[np.float32]) -> NDArray[np.float32]:
    """People, GDP and distances span many powers of ten, and elevation can be negative."""
    return np.arcsinh(drivers)
