name: resnet50
zoo: torchvision
description: ResNet-50 v1.5, whose bottlenecks stride in the 3x3 convolution
input: [3, 224, 224]
blocks:
  bottleneck:
    params: {width: null, out: null, stride: 1, project: false}
    layers:
      - op: residual
        inplace: true
        layers:
          - {name: conv1, op: conv, out_channels: $width, kernel_size: 1, bias: false}
          - {name: bn1, op: batch_norm}
          - {name: relu1, op: relu, inplace: true}
          - {name: conv2, op: conv, out_channels: $width, kernel_size: 3, stride: $stride, padding: 1, bias: false}
          - {name: bn2, op: batch_norm}
          - {name: relu2, op: relu, inplace: true}
          - {name: conv3, op: conv, out_channels: $out, kernel_size: 1, bias: false}
          - {name: bn3, op: batch_norm}
        shortcut:
          - name: downsample
            if: $project
            layers:
              - {name: conv, op: conv, out_channels: $out, kernel_size: 1, stride: $stride, bias: false}
              - {name: bn, op: batch_norm}
      - {name: relu, op: relu, inplace: true}
layers:
  - {name: conv1, op: conv, out_channels: 64, kernel_size: 7, stride: 2, padding: 3, bias: false}
  - {name: bn1, op: batch_norm}
  - {name: relu, op: relu, inplace: true}
  - {name: maxpool, op: max_pool, kernel_size: 3, stride: 2, padding: 1}
  - {name: layer1, op: bottleneck, width: 64, out: 256, repeat: 3, first: {project: true}}
  - {name: layer2, op: bottleneck, width: 128, out: 512, repeat: 4, first: {stride: 2, project: true}}
  - {name: layer3, op: bottleneck, width: 256, out: 1024, repeat: 6, first: {stride: 2, project: true}}
  - {name: layer4, op: bottleneck, width: 512, out: 2048, repeat: 3, first: {stride: 2, project: true}}
  - {name: avgpool, op: global_avg_pool}
  - {name: flatten, op: flatten}
  - {name: fc, op: linear, out_features: 1000}
