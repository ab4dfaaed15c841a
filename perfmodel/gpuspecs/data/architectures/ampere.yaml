warp_schedulers: 4
max_warps: 48
max_blocks: 16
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
tensor_int8_flops_per_clock: 2048
l1_kib: 128
shared_kib: 100
l1_shared_pool_kib: 128
max_shared_kib_per_block: 99
l1_bytes_per_clock: 64
l2_bytes_per_sm_clock: 17
shared_latency_cycles: 29
l1_latency_cycles: 33
l2_latency_cycles: 250
dram_latency_cycles: 550
compute_capabilities:  # what differs from the above; the first is the default
  '8.6': {}
  '8.0':
    chip: GA100
    max_warps: 64
    max_blocks: 32
    fp32_lanes_per_sm: 64
    fp64_ratio: 0.5
    fp16_ratio: 4
    int8_ratio: 4
    tensor_fp16_flops_per_clock: 2048
    tensor_fp16_acc16_flops_per_clock: 2048
    tensor_bf16_flops_per_clock: 2048
    tensor_tf32_flops_per_clock: 1024
    tensor_int8_flops_per_clock: 4096
    tensor_fp64_flops_per_clock: 128
    l1_kib: 192
    shared_kib: 164
    l1_shared_pool_kib: 192
    max_shared_kib_per_block: 163
    l1_bytes_per_clock: 128
    l2_bytes_per_sm_clock: 35
    l2_copies: 2
    l2_latency_cycles: 208
    dram_latency_cycles: 566
sources:
  - "SM limits: cuda_occupancy.h (CUDA 12.9) and CCCL's arch_traits.h; register counts unverified"
  - "Lanes, rates and cache sizes: NVIDIA's whitepapers and CUDA programming guide (unverified)"
  - "8.0: L1 and L2 bandwidth and the two L2 halves from RRZE-HPC/gpu-benches; latencies (L2: the near half) from Luo et al., arXiv 2501.12084 (second-hand)"
  - "8.6: bandwidths and latencies from RRZE-HPC/gpu-benches, A40; shared latency from GPGPU-Sim, RTX 3070"
