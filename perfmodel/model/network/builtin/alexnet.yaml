name: alexnet
zoo: torchvision
description: AlexNet in one tower, without response normalisation
input: [3, 224, 224]
layers:
  - {name: conv1, op: conv, out_channels: 64, kernel_size: 11, stride: 4, padding: 2}
  - {op: relu, inplace: true}
  - {name: pool1, op: max_pool, kernel_size: 3, stride: 2}
  - {name: conv2, op: conv, out_channels: 192, kernel_size: 5, padding: 2}
  - {op: relu, inplace: true}
  - {name: pool2, op: max_pool, kernel_size: 3, stride: 2}
  - {name: conv3, op: conv, out_channels: 384, kernel_size: 3, padding: 1}
  - {op: relu, inplace: true}
  - {name: conv4, op: conv, out_channels: 256, kernel_size: 3, padding: 1}
  - {op: relu, inplace: true}
  - {name: conv5, op: conv, out_channels: 256, kernel_size: 3, padding: 1}
  - {op: relu, inplace: true}
  - {name: pool5, op: max_pool, kernel_size: 3, stride: 2}
  - {name: avgpool, op: adaptive_avg_pool, output_size: 6}
  - {name: flatten, op: flatten}
  - {op: dropout}
  - {name: fc6, op: linear, out_features: 4096}
  - {op: relu, inplace: true}
  - {op: dropout}
  - {name: fc7, op: linear, out_features: 4096}
  - {op: relu, inplace: true}
  - {name: fc8, op: linear, out_features: 1000}
