name: vgg11
zoo: torchvision
description: VGG configuration A, without batch norm
input: [3, 224, 224]
blocks:
  conv_relu:
    params: {channels: null}
    layers:
      - {name: conv, op: conv, out_channels: $channels, kernel_size: 3, padding: 1}
      - {name: relu, op: relu, inplace: true}
layers:
  - {name: stage1, op: conv_relu, channels: 64, repeat: 1}
  - {name: pool1, op: max_pool, kernel_size: 2}
  - {name: stage2, op: conv_relu, channels: 128, repeat: 1}
  - {name: pool2, op: max_pool, kernel_size: 2}
  - {name: stage3, op: conv_relu, channels: 256, repeat: 2}
  - {name: pool3, op: max_pool, kernel_size: 2}
  - {name: stage4, op: conv_relu, channels: 512, repeat: 2}
  - {name: pool4, op: max_pool, kernel_size: 2}
  - {name: stage5, op: conv_relu, channels: 512, repeat: 2}
  - {name: pool5, op: max_pool, kernel_size: 2}
  - {name: avgpool, op: adaptive_avg_pool, output_size: 7}
  - {name: flatten, op: flatten}
  - {name: fc6, op: linear, out_features: 4096}
  - {op: relu, inplace: true}
  - {op: dropout}
  - {name: fc7, op: linear, out_features: 4096}
  - {op: relu, inplace: true}
  - {op: dropout}
  - {name: fc8, op: linear, out_features: 1000}
