"""The SE-ResUNet: one encoder, and a U-Net decoder for each of two tasks.

The encoder is made of residual blocks with squeeze-and-excitation (SE), which reweighs a block's
channels by their means over the whole patch. The tasks are suitability and height.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

# The channels at each level of the encoder. Each level after the first halves the patch's side.
# The widths are a choice, with no recorded derivation.
_CHANNELS = (16, 32, 64, 128)
# Squeeze-and-excitation passes through this many times fewer channels. It is a choice, like those.
_SQUEEZE = 4
# The side of a convolution's kernel: the smallest that sees all of a cell's neighbours.
_KERNEL = 3
# The axes of the rows and the columns, in a tensor shaped (patch, channel, row, column).
_CELL_AXES = (2, 3)


def _convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    """Make a normalised convolution between two numbers of channels."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, _KERNEL, stride, padding=1, bias=False),
        nn.BatchNorm2d(outputs),
    )


class _Residual(nn.Module):
    """One level of the encoder: two convolutions, reweighed by channel and added to the input."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            _convolution(inputs, outputs, stride),
            nn.ReLU(),
            _convolution(outputs, outputs),
        )
        squeezed = outputs // _SQUEEZE
        self.excite = nn.Sequential(
            nn.Linear(outputs, squeezed),
            nn.ReLU(),
            nn.Linear(squeezed, outputs),
            nn.Sigmoid(),
        )
        self.shortcut = nn.Conv2d(inputs, outputs, kernel_size=1, stride=stride)

    def forward(self, features: Tensor) -> Tensor:
        body = self.body(features)
        channel_weights = self.excite(body.mean(_CELL_AXES))
        excited = body * channel_weights[..., None, None]
        return torch.relu(excited + self.shortcut(features))


class _Decoder(nn.Module):
    """Climbs from the encoder's deepest level back to the cells, and gives one value for each."""

    def __init__(self) -> None:
        super().__init__()
        self.stages = nn.ModuleList()
        for deeper, shallower in pairwise(reversed(_CHANNELS)):
            self.stages.append(_convolution(deeper + shallower, shallower))
        self.head = nn.Conv2d(_CHANNELS[0], 1, kernel_size=1)

    def forward(self, levels: list[Tensor]) -> Tensor:
        features, *shallower_levels = reversed(levels)
        for stage, level in zip(self.stages, shallower_levels, strict=True):
            enlarged = functional.interpolate(features, scale_factor=2)
            joined = torch.cat([enlarged, level], dim=1)
            features = torch.relu(stage(joined))
        return self.head(features)[:, 0]


class SEResUNet(nn.Module):
    """The network, from patches of drivers to urban land and its height.

    Parameters
    ----------
    drivers : int
        The number of layers in a patch.

    Attributes
    ----------
    log_sigma : torch.nn.Parameter
        The logarithm of each task's uncertainty, which is learned, and weighs its loss.

    Examples
    --------
    >>> logit, height = SEResUNet(drivers=3)(torch.zeros(2, 3, 16, 16))
    >>> tuple(height.shape)
    (2, 16, 16)
    """

    def __init__(self, drivers: int) -> None:
        super().__init__()
        self.encoder = nn.ModuleList([_Residual(drivers, _CHANNELS[0], stride=1)])
        for inputs, outputs in pairwise(_CHANNELS):
            self.encoder.append(_Residual(inputs, outputs, stride=2))
        self.suitability = _Decoder()
        self.height = _Decoder()
        self.log_sigma = nn.Parameter(torch.zeros(2))

    def forward(self, drivers: Tensor) -> tuple[Tensor, Tensor]:
        """Predict both tasks.

        Parameters
        ----------
        drivers : torch.Tensor
            Scaled values, shaped (patch, driver, row, column). The sides are multiples of 8.

        Returns
        -------
        logit : torch.Tensor
            The log odds that each cell is urban, shaped (patch, row, column).
        height : torch.Tensor
            Its height over the mean height of urban cells, in the same shape.
        """
        levels = []
        features = drivers
        for block in self.encoder:
            features = block(features)
            levels.append(features)
        logit = self.suitability(levels)
        height = functional.softplus(self.height(levels))
        return logit, height

    def loss(self, drivers: Tensor, urban: Tensor, height: Tensor) -> Tensor:
        """Compute ``sum(loss / (2 sigma^2) + log sigma)`` over the two tasks.

        The loss of suitability is the cross-entropy, and that of height the squared error. A target
        of NaN is not learned from.

        Parameters
        ----------
        drivers : torch.Tensor
            Scaled values, shaped (patch, driver, row, column).
        urban : torch.Tensor
            1 on urban land and 0 on open land, shaped (patch, row, column).
        height : torch.Tensor
            Each cell's height over the mean height of urban cells, in the same shape.

        Returns
        -------
        torch.Tensor
            The one number that training lowers.
        """
        logit, predicted_height = self(drivers)
        entropy = functional.binary_cross_entropy_with_logits(
            logit, urban.nan_to_num(), reduction="none"
        )
        squared_error = (predicted_height - height.nan_to_num()) ** 2
        urban_loss = _mean_where(entropy, known=~urban.isnan())
        height_loss = _mean_where(squared_error, known=~height.isnan())
        losses = torch.stack([urban_loss, height_loss])
        precision = torch.exp(-2 * self.log_sigma)
        return (losses * precision / 2 + self.log_sigma).sum()


def _mean_where(values: Tensor, known: Tensor) -> Tensor:
    """Average the values of the known cells. With none, the mean is zero."""
    return (values * known).sum() / known.sum().clamp(min=1)
