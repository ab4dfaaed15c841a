warp_schedulers: 4
max_warps: 64
max_blocks: 32
registers: 65536
max_registers_per_thread: 255
register_partitions: 4
register_unit: 256
shared_unit_bytes: 128
shared_reserved_bytes: 1024
shared_bytes_per_clock: 128
l1_request_bytes: 32
fp32_lanes_per_sm: 128
fp64_ratio: 0.5
fp16_ratio: 2
int8_ratio: 2
tensor_fp16_flops_per_clock: 4096
tensor_fp16_acc16_flops_per_clock: 4096
tensor_bf16_flops_per_clock: 4096
tensor_tf32_flops_per_clock: 2048
tensor_fp8_flops_per_clock: 8192
tensor_int8_flops_per_clock: 8192
tensor_fp64_flops_per_clock: 256
l1_kib: 256
shared_kib: 228
l1_shared_pool_kib: 256
max_shared_kib_per_block: 227
l1_bytes_per_clock: 128
l2_bytes_per_sm_clock: 35
l2_copies: 2
shared_latency_cycles: 30
l1_latency_cycles: 32
l2_latency_cycles: 280
dram_latency_cycles: 685
compute_capabilities:  # what differs from the above; the first is the default
  '9.0': {}
sources:
  - "SM limits: cuda_occupancy.h (CUDA 12.9) and CCCL's arch_traits.h; register counts unverified"
  - "Lanes, rates and cache sizes: NVIDIA's whitepapers and CUDA programming guide (unverified)"
  - "L2 bandwidth (H100 PCIe; it includes some L1 hits) and the two L2 halves: RRZE-HPC/gpu-benches"
  - "L1, L2 (the near half) and DRAM latency: RRZE-HPC/gpu-benches, GH200. Shared latency: caps-tum/mt4g, H100"
  - "L1 bandwidth: carried over from the A100"
