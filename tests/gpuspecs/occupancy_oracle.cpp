// Reads a device, then "threads registers shared_bytes" lines; prints NVIDIA's blocks and limiting factors.
#include <cuda_occupancy.h>

#include <iostream>

int main() {
    cudaOccDeviceProp device;
    std::cin >> device.computeMajor >> device.computeMinor >> device.maxThreadsPerMultiprocessor >>
        device.regsPerMultiprocessor >> device.sharedMemPerMultiprocessor;
    device.maxThreadsPerBlock = 1024;
    device.regsPerBlock = 65536;
    device.warpSize = 32;
    device.numSms = 1;
    device.sharedMemPerBlock = 48 * 1024;
    device.reservedSharedMemPerBlock = device.computeMajor >= 8 ? 1024 : 0;
    device.sharedMemPerBlockOptin = device.sharedMemPerMultiprocessor - device.reservedSharedMemPerBlock;

    cudaOccFuncAttributes kernel;
    kernel.maxThreadsPerBlock = 1024;
    kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
    cudaOccDeviceState state;
    cudaOccResult result;
    int threads;
    while (std::cin >> threads >> kernel.numRegs >> kernel.maxDynamicSharedSizeBytes) {
        if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &kernel, &state, threads,
                                                    kernel.maxDynamicSharedSizeBytes))
            return 1;
        std::cout << result.activeBlocksPerMultiprocessor << ' ' << result.limitingFactors << '\n';
    }
}
