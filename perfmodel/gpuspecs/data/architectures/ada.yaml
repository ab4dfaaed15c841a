warp_schedulers: 4
max_warps: 48
max_blocks: 24
registers: 65536
max_registers_per_thread: 255
register_partitions: 4
register_unit: 256
shared_unit_bytes: 128
shared_reserved_bytes: 1024
shared_bytes_per_clock: 128
l1_request_bytes: 32
fp32_lanes_per_sm: 128
fp64_ratio: 0.015625
fp16_ratio: 1
int8_ratio: 2
tensor_fp16_flops_per_clock: 1024
tensor_fp16_acc16_flops_per_clock: 1024
tensor_bf16_flops_per_clock: 1024
tensor_tf32_flops_per_clock: 512
tensor_fp8_flops_per_clock: 2048
tensor_int8_flops_per_clock: 2048
l1_kib: 128
shared_kib: 100
l1_shared_pool_kib: 128
max_shared_kib_per_block: 99
l1_bytes_per_clock: 64
l2_bytes_per_sm_clock: 15
shared_latency_cycles: 29
l1_latency_cycles: 34
l2_latency_cycles: 274
dram_latency_cycles: 625
compute_capabilities:  # what differs from the above; the first is the default
  '8.9': {}
sources:
  - "SM limits: cuda_occupancy.h (CUDA 12.9) and CCCL's arch_traits.h; register counts unverified"
  - "Lanes, rates and cache sizes: NVIDIA's whitepapers and CUDA programming guide (unverified)"
  - "L1 and L2 bandwidth; L1, L2 and DRAM latency: RRZE-HPC/gpu-benches, L40"
  - "Shared latency: carried over from Ampere"
