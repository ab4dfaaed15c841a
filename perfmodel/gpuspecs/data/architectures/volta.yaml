warp_schedulers: 4
max_warps: 64
max_blocks: 32
registers: 65536
max_registers_per_thread: 255
register_partitions: 4
register_unit: 256
shared_unit_bytes: 256
shared_reserved_bytes: 0
shared_bytes_per_clock: 128
l1_request_bytes: 32
fp32_lanes_per_sm: 64
fp64_ratio: 0.5
fp16_ratio: 2
int8_ratio: 4
tensor_fp16_flops_per_clock: 1024
tensor_fp16_acc16_flops_per_clock: 1024
l1_kib: 128
shared_kib: 96
l1_shared_pool_kib: 128
max_shared_kib_per_block: 96
l1_bytes_per_clock: 128
l2_bytes_per_sm_clock: 22
shared_latency_cycles: 19
l1_latency_cycles: 28
l2_latency_cycles: 212
dram_latency_cycles: 430
compute_capabilities:  # what differs from the above; the first is the default
  '7.0': {}
sources:
  - "SM limits: cuda_occupancy.h (CUDA 12.9) and CCCL's arch_traits.h; register counts unverified"
  - "Lanes, rates and cache sizes: NVIDIA's whitepapers and CUDA programming guide (unverified)"
  - "L1 and L2 bandwidth; L1, L2 and DRAM latency: RRZE-HPC/gpu-benches, V100 PCIe"
  - "Shared latency: Jia et al., arXiv 1804.06826 (second-hand). Shared bandwidth: Accel-Sim, TITAN V"
