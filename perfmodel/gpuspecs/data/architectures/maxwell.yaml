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
fp16_ratio: 0
int8_ratio: 0
l1_kib: 48
shared_kib: 96
l1_shared_pool_kib: 0
max_shared_kib_per_block: 48
l1_bytes_per_clock: 64
l2_bytes_per_sm_clock: 26
shared_latency_cycles: 23
l1_latency_cycles: 82
l2_latency_cycles: 207
dram_latency_cycles: 415
compute_capabilities:  # what differs from the above; the first is the default
  '5.2': {}
  '5.0':
    chip: GM107
    l1_kib: 24
    shared_kib: 64
sources:
  - "SM limits: cuda_occupancy.h (CUDA 12.9) and CCCL's arch_traits.h; register counts unverified"
  - "Lanes, rates and cache sizes: NVIDIA's whitepapers and CUDA programming guide (unverified)"
  - "L1 bandwidth: the texture path, an estimate"
  - "Shared, L1 and L2 latency: Jia et al., arXiv 1804.06826, M60 (unverified). DRAM latency: carried over from Pascal"
  - "L2 bandwidth: Jia's 24 B/clock/SM on an M60 (unverified), raised for re-reads"
