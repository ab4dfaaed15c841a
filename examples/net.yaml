# A small image classifier. Operator parameters have PyTorch's names and defaults; see docs/networks.md.
name: tiny
batch: 32
input: [3, 224, 224]          # without the batch; [steps, features] for sequences
layers:
  - {name: stem, op: conv, out_channels: 64, kernel_size: 7, stride: 2, padding: 3, bias: false}
  - {op: batch_norm}
  - {op: relu}
  - {name: pooled, op: max_pool, kernel_size: 3, stride: 2, ceil_mode: true}
  - {name: body, op: conv, out_channels: 64, kernel_size: [3, 1], padding: same, groups: 4}
  - {op: add, inputs: [pooled, body]}       # inputs default to the layer before
  - {op: global_avg_pool}
  - {op: flatten}
  - {op: linear, out_features: 1000}
