// Stands in for NVIDIA's driver, NVML, the CUDA runtime and a provider library, under each name.

#include <cstdio>
#include <cstdlib>
#include <cstring>

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's and ONNX Runtime's.
#pragma GCC visibility push(default)
extern "C" {

void* GetProvider() { return nullptr; }

int cudaSetDevice(int /*device*/) { return 0; }
int cudaStreamSynchronize(void* /*stream*/) { return 0; }

int cudaGetLastError() { return 0; }
int cudaStreamCreateWithFlags(void** /*stream*/, unsigned /*flags*/) { return 0; }

int cudaHostAlloc(void** memory, std::size_t size, unsigned /*flags*/) {
  *memory = new char[size];
  return 0;
}

int cudaMemcpyAsync(void* to, const void* from, std::size_t size, int /*direction*/,
                    void* /*stream*/) {
  std::memcpy(to, from, size);
  return 0;
}

int nvmlInit_v2() { return 0; }

int nvmlSystemGetDriverVersion(char* text, unsigned size) {
  const char* version = std::getenv("STAND_IN_DRIVER");
  std::snprintf(text, size, "%s", version != nullptr ? version : "580.65");
  return 0;
}

int nvmlDeviceGetCount_v2(unsigned* count) {
  *count = 1;
  return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned /*index*/, void** /*device*/) { return 0; }

int nvmlDeviceGetName(void* /*device*/, char* text, unsigned size) {
  std::snprintf(text, size, "Stand-in GPU");
  return 0;
}

int nvmlDeviceGetMemoryInfo(void* /*device*/, unsigned long long* total) {
  const char* bytes = std::getenv("STAND_IN_MEMORY");
  *total = bytes != nullptr ? std::strtoull(bytes, nullptr, 10) : 0;
  return 0;
}

int nvmlDeviceGetCudaComputeCapability(void* /*device*/, int* major, int* minor) {
  *major = 8;
  *minor = 6;
  return 0;
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)
