"""The position-wise feed-forward network, or MLP (lecture 05). It never mixes tokens."""

from collections.abc import Callable
from functools import partial

from torch import Tensor, nn
from torch.nn import functional as F

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": F.relu,
    "gelu": F.gelu,
    "gelu_tanh": partial(F.gelu, approximate="tanh"),
    "silu": F.silu,
}


class FeedForward(nn.Module):
    """down(activation(up(x))), or if gated, down(activation(gate(x)) * up(x)).

    Gated with `silu` is the SwiGLU layer of Llama.
    """

    def __init__(
        self,
        width: int,
        hidden_width: int,
        *,
        activation: str = "relu",
        gated: bool = False,
        bias: bool = True,
    ) -> None:
        super().__init__()
        self.activation = ACTIVATIONS[activation]
        self.gate = nn.Linear(width, hidden_width, bias=bias) if gated else None
        self.up = nn.Linear(width, hidden_width, bias=bias)
        self.down = nn.Linear(hidden_width, width, bias=bias)

    def forward(self, x: Tensor) -> Tensor:
        if self.gate is None:
            hidden = self.activation(self.up(x))  # (batch, length, hidden_width)
        else:
            hidden = self.activation(self.gate(x)) * self.up(x)
        return self.down(hidden)  # (batch, length, width)
