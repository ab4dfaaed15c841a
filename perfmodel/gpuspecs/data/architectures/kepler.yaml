warp_schedulers: 4
max_warps: 64
max_blocks: 16
registers: 65536
max_registers_per_thread: 255
register_partitions: 4
register_unit: 256
shared_unit_bytes: 256
shared_reserved_bytes: 0
shared_bytes_per_clock: 256
l1_request_bytes: 32
fp32_lanes_per_sm: 192
fp64_ratio: 0.333333
fp16_ratio: 0
int8_ratio: 0
l1_kib: 48
shared_kib: 48
l1_shared_pool_kib: 64
max_shared_kib_per_block: 48
l1_bytes_per_clock: 64
l2_bytes_per_sm_clock: 36
shared_latency_cycles: 26
l1_latency_cycles: 35
l2_latency_cycles: 200
dram_latency_cycles: 415
compute_capabilities:  # what differs from the above; the first is the default
  '3.5': {}
  '3.0':
    chip: GK104
    fp64_ratio: 0.041667
    max_registers_per_thread: 63
    l2_bytes_per_sm_clock: 48
  '3.7':
    chip: GK210
    registers: 131072
    shared_kib: 112
    l1_shared_pool_kib: 128
sources:
  - "SM limits: cuda_occupancy.h (CUDA 12.9) and CCCL's arch_traits.h; register counts unverified, as are warps and shared memory"
  - "Lanes, rates and cache sizes: NVIDIA's whitepapers and CUDA programming guide (unverified)"
  - "Shared bandwidth: 32 banks of 8 B (unverified). L1 bandwidth: the read-only path, an estimate"
  - "Shared, L1 and L2 latency: Jia et al., arXiv 1804.06826, K80 (unverified). DRAM latency: carried over from Pascal"
  - "L2 bandwidth: an estimate; Jia's 30 B/clock/SM on a K80 (unverified), raised for re-reads"
