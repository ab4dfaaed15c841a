"""The geometry of a window that slides over one to three spatial axes."""

from typing import Annotated, Literal, TypeVar

from msgspec import Meta

from perfmodel.model.network.operators.base import Margin, OpenAxes, Operator, Shape, ShapeError

MAX_SPATIAL_DIMS = 3

T = TypeVar("T", int, float)

# Not tuple[Margin, Margin]: in a union with a bounded int, that crashes msgspec 0.23 in garbage collection.
_BothSides = Annotated[tuple[Margin, ...], Meta(min_length=2, max_length=2)]
Padding = Margin | Literal["same", "valid"] | tuple[Margin | _BothSides, ...]


class Spatial(Operator, frozen=True, kw_only=True):
    """An operator on [batch, channels, *sizes]."""

    spatial_dims: Annotated[int, Meta(ge=1, le=MAX_SPATIAL_DIMS)] | None = None
    """Set by spellings such as conv2d."""

    def sizes(self, x: Shape) -> Shape:
        dims = len(x) - 2
        if not 1 <= dims <= MAX_SPATIAL_DIMS or self.spatial_dims not in (None, dims):
            raise ShapeError(f"expected the batch, channels and {self.spatial_dims or '1 to 3'} spatial axes")
        return x[2:]

    def open_axes(self, rank: int) -> OpenAxes:
        return {"resolution": (-2, -1)} if rank > 3 else {"seq_len": (-1,)}


def per_axis(name: str, value: T | tuple[T, ...], dims: int) -> tuple[T, ...]:
    values = value if isinstance(value, tuple) else (value,)
    if len(values) not in (1, dims):
        raise ShapeError(f"{name} has {len(values)} values for {dims} spatial axes")
    return values * (dims // len(values))


def spans(kernel: Shape, dilation: Shape) -> Shape:
    return tuple(d * (k - 1) + 1 for k, d in zip(kernel, dilation, strict=True))


def total_padding(padding: Padding, dims: int) -> Shape:
    """Both sides together, per axis, for any padding but `same`."""
    if isinstance(padding, tuple):
        return per_axis("padding", tuple(sum(p) if isinstance(p, tuple) else 2 * p for p in padding), dims)
    return (0 if isinstance(padding, str) else 2 * padding,) * dims


def leading_padding(padding: Padding, dims: int) -> Shape:
    if isinstance(padding, tuple):
        return per_axis("padding", tuple(p[0] if isinstance(p, tuple) else p for p in padding), dims)
    return (0 if isinstance(padding, str) else padding,) * dims


def positions(sizes: Shape, span: Shape, stride: Shape, padding: Padding, ceil_mode: bool = False) -> Shape:
    """How many places the window takes along each axis."""
    if padding == "same":
        return tuple(-(-size // step) for size, step in zip(sizes, stride, strict=True))
    pads = zip(leading_padding(padding, len(sizes)), total_padding(padding, len(sizes)), strict=True)
    counts = []
    for size, width, step, (before, total) in zip(sizes, span, stride, pads, strict=True):
        count = (size + total - width + ceil_mode * (step - 1)) // step + 1
        if count < 1:
            raise ShapeError(f"a window of {width} is larger than the padded input of {size + total}")
        starts_in_padding = ceil_mode and (count - 1) * step >= size + before
        counts.append(count - starts_in_padding)
    return tuple(counts)
