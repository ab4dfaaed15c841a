warp_schedulers: 4
max_warps: 32
max_blocks: 16
registers: 65536
max_registers_per_thread: 255
register_partitions: 4
register_unit: 256
shared_unit_bytes: 256
shared_reserved_bytes: 0
shared_bytes_per_clock: 128
l1_request_bytes: 32
fp32_lanes_per_sm: 64
fp64_ratio: 0.03125
fp16_ratio: 2
int8_ratio: 4
tensor_fp16_flops_per_clock: 1024
tensor_fp16_acc16_flops_per_clock: 1024
tensor_int8_flops_per_clock: 2048
l1_kib: 64
shared_kib: 64
l1_shared_pool_kib: 96
max_shared_kib_per_block: 64
l1_bytes_per_clock: 64
l2_bytes_per_sm_clock: 20
shared_latency_cycles: 19
l1_latency_cycles: 32
l2_latency_cycles: 188
dram_latency_cycles: 496
compute_capabilities:  # what differs from the above; the first is the default
  '7.5': {}
sources:
  - "SM limits: cuda_occupancy.h (CUDA 12.9) and CCCL's arch_traits.h; register counts unverified"
  - "Lanes, rates and cache sizes: NVIDIA's whitepapers and CUDA programming guide (unverified)"
  - "L2 bandwidth; shared, L1 and L2 latency: Jia et al., arXiv 1903.07486, T4 (unverified)"
  - "DRAM latency: caps-tum/mt4g, RTX 2080 Ti"
  - "L1 bandwidth: carried over from the A40. Shared bandwidth: 32 banks of 4 B (unverified)"
