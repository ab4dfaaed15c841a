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
tensor_fp4_flops_per_clock: 4096
l1_kib: 128
shared_kib: 100
l1_shared_pool_kib: 128
max_shared_kib_per_block: 99
l1_bytes_per_clock: 64
l2_bytes_per_sm_clock: 18
shared_latency_cycles: 30
l1_latency_cycles: 44
l2_latency_cycles: 352
dram_latency_cycles: 864
compute_capabilities:  # what differs from the above; the first is the default
  '12.0': {}
  '10.0': &gb100
    chip: GB100
    max_warps: 64
    max_blocks: 32
    fp64_ratio: 0.5
    tensor_fp16_flops_per_clock: 8192
    tensor_fp16_acc16_flops_per_clock: 8192
    tensor_bf16_flops_per_clock: 8192
    tensor_tf32_flops_per_clock: 4096
    tensor_fp8_flops_per_clock: 16384
    tensor_int8_flops_per_clock: 16384
    tensor_fp4_flops_per_clock: 32768
    tensor_fp64_flops_per_clock: 128
    l1_kib: 256
    shared_kib: 228
    l1_shared_pool_kib: 256
    max_shared_kib_per_block: 227
    l1_bytes_per_clock: 128
    l2_bytes_per_sm_clock: 56
    l2_copies: 2
    l1_latency_cycles: 40
    l2_latency_cycles: 295
    dram_latency_cycles: 860
  '10.3':
    <<: *gb100
    chip: GB110
    fp64_ratio: 0.015625
    tensor_int8_flops_per_clock: 512
    tensor_fp4_flops_per_clock: 49152
    tensor_fp64_flops_per_clock: 0
sources:
  - "SM limits: cuda_occupancy.h (CUDA 12.9) and CCCL's arch_traits.h; register counts unverified"
  - "Lanes, rates and cache sizes: NVIDIA's whitepapers and CUDA programming guide (unverified)"
  - "L1, L2 and DRAM latency: markdewing/AI_kernels, B200 (10.x) and RTX PRO 6000 (12.0)"
  - "Shared latency and L1 bandwidth: carried over from Hopper (10.x) and Ada (12.0)"
  - "L2 bandwidth: estimates, not measured; 10.x keeps Hopper's lead of about 2 over DRAM"
