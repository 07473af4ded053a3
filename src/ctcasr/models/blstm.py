"""The deep bidirectional LSTM, from front-end frames to label scores."""

from itertools import pairwise

import torch
from torch import nn

from ctcasr.models.attention import Attention
from ctcasr.models.config import Head, ModelConfig
from ctcasr.models.transducer import Transducer


class Bidirectional(nn.Module):
    """A forward and a backward LSTM over a tensor of (steps, clips, values).

    The backward one reads each clip reversed within its own length, so that padding cannot change a result.
    Packed sequences would do the same, but are several times slower on a CPU.
    """

    def __init__(self, width: int, cells: int) -> None:
        super().__init__()
        self.onward, self.backward = nn.LSTM(width, cells), nn.LSTM(width, cells)
        for lstm in (self.onward, self.backward):
            lstm.get_parameter("bias_ih_l0").data[cells : 2 * cells] += 1  # The forget gates start open.

    def forward(self, x: torch.Tensor, mirror: torch.Tensor | None) -> torch.Tensor:
        return torch.cat([self.onward(x)[0], _reverse(self.backward(_reverse(x, mirror))[0], mirror)], 2)


def _mirror(steps: int, lengths: torch.Tensor) -> torch.Tensor:
    """The order of the flattened batch's rows that reverses each clip and leaves its padding in place."""
    step, clip = (torch.arange(count, device=lengths.device) for count in (steps, len(lengths)))
    mirrored = torch.where(step[:, None] < lengths, lengths - 1 - step[:, None], step[:, None])
    return (mirrored * len(lengths) + clip).flatten()


def _reverse(x: torch.Tensor, mirror: torch.Tensor | None) -> torch.Tensor:
    return x.flip(0) if mirror is None else x.flatten(0, 1).index_select(0, mirror).view_as(x)


class Vgg(nn.Module):
    """Blocks of two 3 x 3 convolutions over (frames, clips, bands). Each halves the frames and the bands."""

    def __init__(self, channels: tuple[int, ...], bands: int) -> None:
        super().__init__()
        self.halving, self.plain = nn.ModuleList(), nn.ModuleList()
        for before, after in pairwise((1, *channels)):
            self.halving.append(nn.Conv2d(before, after, 3, stride=2, padding=1))
            self.plain.append(nn.Conv2d(after, after, 3, padding=1))
            bands = -(-bands // 2)
        self.width = channels[-1] * bands
        for weight in self.parameters():
            nn.init.kaiming_normal_(weight) if weight.dim() > 1 else nn.init.zeros_(weight)

    def forward(self, frames: torch.Tensor, lengths: torch.Tensor | None) -> torch.Tensor:
        x = frames.transpose(0, 1)[..., None].permute(0, 3, 1, 2)  # Channels last is the quicker layout.
        for halving, plain in zip(self.halving, self.plain, strict=True):
            x = halving(x).relu()
            if lengths is not None:  # Padding is set to zero, so that it cannot change a result.
                lengths = lengths // 2
                x = x * (torch.arange(x.shape[2], device=x.device) < lengths[:, None])[:, None, :, None]
            x = plain(x).relu()
        return x.permute(2, 0, 3, 1).flatten(2)


def _split(x: torch.Tensor, parts: int) -> torch.Tensor:
    """Split each step of (steps, clips, values) into `parts` steps that share out its values."""
    clips, width = x.shape[1], x.shape[2] // parts
    return x.view(-1, clips, parts, width).transpose(1, 2).reshape(-1, clips, width) if parts > 1 else x


def _head(head: Head, width: int, labels: int) -> Attention | Transducer:
    if head.kind == "transducer":
        return Transducer(width, labels, head.cells)
    return Attention(width, labels, head.cells, location=head.kind == "location")


class Blstm(nn.Module):
    """The network of a model. Callers standardise its input with `mean` and `deviation`."""

    mean: torch.Tensor
    deviation: torch.Tensor

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        shape = self.shape = config.shape
        self.labels = len(config.labels)
        self.register_buffer("mean", torch.zeros(config.front_end.width))
        self.register_buffer("deviation", torch.ones(config.front_end.width))
        self.vgg = Vgg(shape.channels, config.front_end.width) if shape.channels else None
        inputs = self.vgg.width if self.vgg else config.front_end.width * shape.stack >> shape.pyramid
        width = 2 * shape.cells
        self.project = nn.Linear(inputs, width) if shape.residual else nn.Identity()
        self.layers = nn.ModuleList(
            Bidirectional(width if shape.residual or depth else inputs, shape.cells)
            for depth in range(shape.layers)
        )
        norm = nn.LayerNorm if shape.residual else nn.Identity
        self.norms = nn.ModuleList(norm(width) for _ in range(shape.layers + 1))
        self.output = nn.Linear(width, shape.emit * self.labels)
        self.head = _head(config.head, width, self.labels) if config.head else None

    def forward(
        self, frames: torch.Tensor, steps: torch.Tensor | None = None, dropout: torch.Tensor | None = None
    ) -> torch.Tensor:
        """The top layer's states as (steps, clips, cells), for frames of (steps, clips, stacked values).

        `steps` has each clip's length, if some clips are padded. `dropout` holds a factor for each layer,
        clip and cell, which applies at every step.
        """
        shape = self.shape
        if self.vgg:
            x = self.vgg(_split(frames, shape.stack), None if steps is None else steps * shape.stack)
        else:
            x = _split(frames, 2**shape.pyramid)
        x = self.project(x)
        for depth, (layer, norm) in enumerate(zip(self.layers, self.norms, strict=False)):
            halvings = max(0, shape.pyramid - depth)
            change = layer(norm(x), None if steps is None else _mirror(len(x), steps << halvings))
            if dropout is not None:
                change = change * dropout[depth].to(change.dtype)
            x = x + change if shape.residual else change
            if halvings:
                x = (x[::2] + x[1::2]) / 2
        return self.norms[-1](x)

    def logits(self, encoded: torch.Tensor) -> torch.Tensor:
        """The CTC output's scores as (label frames, clips, labels), for the top layer's states."""
        return _split(self.output(encoded).float(), self.shape.emit)


class SingleClip(nn.Module):
    """Runs a BLSTM on one clip, which is given as samples if there is a `front_end`, and else as frames.

    It returns the CTC log-probabilities. If the BLSTM has a head, it also returns the top layer's states,
    repeated so that there is a row for each row of log-probabilities.
    """

    def __init__(self, blstm: Blstm, front_end: nn.Module | None) -> None:
        super().__init__()
        self.blstm, self.front_end = blstm, front_end or nn.Identity()

    def forward(self, clip: torch.Tensor) -> tuple[torch.Tensor, ...]:
        blstm, stack, emit = self.blstm, self.blstm.shape.stack, self.blstm.shape.emit
        frames = (self.front_end(clip) - blstm.mean) / blstm.deviation
        encoded = blstm(frames[: frames.shape[0] // stack * stack].reshape(-1, 1, stack * len(blstm.mean)))
        log_probs = blstm.logits(encoded).log_softmax(2)[:, 0]
        if blstm.head is None:
            return (log_probs,)
        return log_probs, _split(encoded.repeat(1, 1, emit), emit)[:, 0]
