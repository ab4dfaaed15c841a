warp_schedulers: 2
max_warps: 48
max_blocks: 8
registers: 32768
max_registers_per_thread: 63
register_partitions: 2
register_unit: 64
shared_unit_bytes: 128
shared_reserved_bytes: 0
shared_bytes_per_clock: 64
l1_request_bytes: 128
fp32_lanes_per_sm: 32
fp64_ratio: 0.125
fp16_ratio: 0
int8_ratio: 0
l1_kib: 48
shared_kib: 48
l1_shared_pool_kib: 64
max_shared_kib_per_block: 48
l1_bytes_per_clock: 64
l2_bytes_per_sm_clock: 14
shared_latency_cycles: 50
l1_latency_cycles: 50
l2_latency_cycles: 300
dram_latency_cycles: 600
compute_capabilities:  # what differs from the above; the first is the default
  '2.0': {}
sources:
  - "SM limits: CUDA programming guide (unverified)"
  - "Lanes, rates and cache sizes: NVIDIA's whitepapers and CUDA programming guide (unverified)"
  - "Clocks are shader clocks; shared memory and L1 take two of them for 128 B (unverified)"
  - "L1 fetches whole lines, L2 is sectored: GPGPU-Sim"
  - "Shared latency: Mei & Chu, arXiv 1509.02308 (unverified); L1 is assumed to equal it"
  - "L2 and DRAM latency, L2 bandwidth: estimates, not measured"
