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
fp32_lanes_per_sm: 128
fp64_ratio: 0.03125
fp16_ratio: 0.015625
int8_ratio: 4
l1_kib: 48
shared_kib: 96
l1_shared_pool_kib: 0
max_shared_kib_per_block: 48
l1_bytes_per_clock: 64
l2_bytes_per_sm_clock: 32
shared_latency_cycles: 24
l1_latency_cycles: 82
l2_latency_cycles: 227
dram_latency_cycles: 415
compute_capabilities:  # what differs from the above; the first is the default
  '6.1': {}
  '6.0':
    chip: GP100
    warp_schedulers: 2
    register_partitions: 2
    fp32_lanes_per_sm: 64
    fp64_ratio: 0.5
    fp16_ratio: 2
    int8_ratio: 0
    l1_kib: 24
    shared_kib: 64
    l1_bytes_per_clock: 32
    l2_bytes_per_sm_clock: 22
    l2_latency_cycles: 234
    dram_latency_cycles: 482
sources:
  - "SM limits: cuda_occupancy.h (CUDA 12.9) and CCCL's arch_traits.h; register counts unverified"
  - "Lanes, rates and cache sizes: NVIDIA's whitepapers and CUDA programming guide (unverified)"
  - "6.0: bandwidths and latencies from Jia et al., arXiv 1804.06826; DRAM latency from Arafa et al., arXiv 1905.08778 (both second-hand)"
  - "6.1: shared and L1 latency from GPGPU-Sim; L2 and DRAM latency from caps-tum/mt4g, Quadro P6000"
  - "6.1: L2 bandwidth from Jia's 979 GB/s on a P4, taken at 1531 MHz (unverified); L1 bandwidth is the texture path, an estimate"
