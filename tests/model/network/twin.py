"""Runs a Network in PyTorch, the oracle for shapes, parameters and what autograd saves."""

import torch
from msgspec import structs
from torch import nn

MODULES = {name.lower(): module for name, module in vars(nn).items() if isinstance(module, type)}
MODULES |= {"lrn": nn.LocalResponseNorm, "softmax2d": nn.Softmax}
FUNCTIONS = {"concat": lambda *xs, dim: torch.cat(xs, dim), "pad": nn.functional.pad}
FUNCTIONS["scaled_dot_product_attention"] = lambda *qkv, causal, **others: nn.functional.scaled_dot_product_attention(
    *qkv, is_causal=causal, **others
)
INFERRED = {
    "in_channels": 1,
    "num_features": 1,
    "num_channels": 1,
    "in_features": -1,
    "input_size": -1,
    "normalized_shape": -1,
}


def build(layer, x):
    """A module or function with the layer's own parameters, which proves their names to be PyTorch's."""
    op, params = layer.op, structs.asdict(layer.operator)
    params |= {key: x.shape[dim] for key, dim in INFERRED.items() if params.get(key, 0) is None}
    params = {key: value for key, value in params.items() if value is not None and key != "spatial_dims"}
    inplace = params.pop("inplace", False)
    if op == "dropout":  # the fused kernel that CUDA uses
        return lambda x: torch.native_dropout(x, params["p"], True)[0]
    if op == "add" and inplace:
        return torch.Tensor.add_
    if op == "reshape":
        return lambda x: x.reshape([size or x.shape[i] for i, size in enumerate(params["sizes"])])
    if op.startswith("global_"):
        op, params = op.replace("global_", "adaptive_"), {"output_size": 1}
    if params.get("groups") == "depthwise":
        params["groups"] = x.shape[1]
    if params.get("padding") == "same":  # odd kernels only
        params["padding"] = params["kernel_size"] // 2
    if op == "rms_norm":
        del params["bias"]
    if op == "group_norm":
        del params["num_features"]
    plain = op.replace("_", "")
    if module := MODULES.get(f"{plain}{max(x.dim() - 2, 1)}d") or MODULES.get(plain):
        with x.device:
            return module(**params, **({"inplace": True} if inplace else {}))
    return lambda *xs: (FUNCTIONS.get(op) or getattr(torch, op))(*xs, **params)


class Twin:
    def __init__(self, network, batch, device="cpu"):
        self.network, self.modules = network, {}
        self.inputs = {
            x.name: torch.zeros(batch, *x.shape, dtype=torch.long if x.tokens else None, device=device).requires_grad_(
                x.requires_grad
            )
            for x in network.inputs
        }
        self.shapes = {}
        with torch.no_grad():
            self.forward()
        modules = nn.ModuleList(module for module in self.modules.values() if isinstance(module, nn.Module))
        self.parameters, self.buffers = list(modules.parameters()), list(modules.buffers())

    def forward(self):
        values = dict(self.inputs)
        last_reader = {name: layer for layer in self.network.layers for name in layer.inputs}
        for layer in self.network.layers:
            operands = [values[name] for name in layer.inputs]
            if layer.name not in self.modules:
                self.modules[layer.name] = build(layer, operands[0])
            output = self.modules[layer.name](*operands)
            values[layer.name] = output = output[0] if isinstance(output, tuple) else output
            self.shapes[layer.name] = tuple(output.shape)
            values = {name: x for name, x in values.items() if last_reader.get(name) is not layer}
        return output

    def saved_bytes(self):
        """Each storage once, without the weights and running statistics."""
        storages = {}

        def pack(tensor):
            storages[tensor.untyped_storage()._cdata] = tensor.untyped_storage()
            return tensor

        with torch.autograd.graph.saved_tensors_hooks(pack, lambda tensor: tensor):
            self.forward()
        for tensor in self.parameters + self.buffers:
            storages.pop(tensor.untyped_storage()._cdata, None)
        return sum(storage.nbytes() for storage in storages.values())
