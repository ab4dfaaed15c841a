name: GB300 (one GPU)
architecture: blackwell
compute_capability: '10.3'
chip: GB110
year: 2025
sms: 152
boost_mhz: 2070
tensor_mhz: 2008
memory_gib: 278
memory_type: HBM3e
dram_gb_per_s: 8000
l2_mib: 126.5
tdp_w: 1400
pcie_gen: 5
nvlink_gb_per_s: 1800
sources:
  - "Memory, power and tensor peaks: ai-dynamo/aiconfigurator"
  - "SMs and boost clock: unverified. L2: carried over from the B200"
  - "fp64 rate: unverified"
  - "Tensor clock: solved from the published dense peak"
  - "NVLink: NVIDIA's whitepapers (unverified)"
