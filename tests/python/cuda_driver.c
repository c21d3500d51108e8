// Stands in for the memory calls of NVIDIA's driver. As on a GPU, the host crashes if it reads one
// of these addresses, and a call fails without a current context or outside an allocation.

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { kInvalidValue = 1, kInvalidDevice = 101, kInvalidContext = 201, kMostBlocks = 256 };
static const uint64_t kBlockSpan = 1ULL << 32;
static const uint64_t kFirstAddress = 1ULL << 62;

static struct {
  char* memory;
  size_t size;
} blocks[kMostBlocks];
static int block_count;

// The tests read these.
int live_blocks;
int contexts_pushed;
int device_waits;

static char* find(uint64_t address, size_t size) {
  const uint64_t index = (address - kFirstAddress) / kBlockSpan;
  const uint64_t offset = address % kBlockSpan;
  if (index >= kMostBlocks || !blocks[index].memory || offset + size > blocks[index].size) {
    return NULL;
  }
  return blocks[index].memory + offset;
}

static int copy(void* to, const void* from, size_t size) {
  if (contexts_pushed == 0) return kInvalidContext;
  if (!to || !from) return kInvalidValue;
  memcpy(to, from, size);
  return 0;
}

int cuInit(unsigned flags) { return flags ? kInvalidValue : 0; }

int cuGetErrorName(int status, const char** name) {
  *name = status == kInvalidDevice ? "CUDA_ERROR_INVALID_DEVICE" : "CUDA_ERROR_INVALID_VALUE";
  return 0;
}

int cuDeviceGet(int* device, int index) {
  *device = index;
  return index == 0 ? 0 : kInvalidDevice;
}

int cuDevicePrimaryCtxRetain(void** context, int device) {
  *context = blocks;
  return device;
}

int cuCtxPushCurrent_v2(void* context) {
  ++contexts_pushed;
  return context == blocks ? 0 : kInvalidContext;
}

int cuCtxPopCurrent_v2(void** context) {
  --contexts_pushed;
  *context = blocks;
  return 0;
}

int cuThreadExchangeStreamCaptureMode(int* mode) { return mode ? 0 : kInvalidValue; }
int cuStreamSynchronize(void* stream) { return stream ? kInvalidValue : 0; }

int cuCtxSynchronize(void) {
  ++device_waits;
  return 0;
}

int cuMemAlloc_v2(uint64_t* address, size_t size) {
  if (contexts_pushed == 0) return kInvalidContext;
  if (size == 0 || block_count == kMostBlocks) return kInvalidValue;
  blocks[block_count].memory = malloc(size);
  blocks[block_count].size = size;
  *address = kFirstAddress + (kBlockSpan * block_count++);
  ++live_blocks;
  return 0;
}

int cuMemFree_v2(uint64_t address) {
  char* memory = find(address, 0);
  if (!memory) return kInvalidValue;
  free(memory);
  blocks[(address - kFirstAddress) / kBlockSpan].memory = NULL;
  --live_blocks;
  return 0;
}

int cuMemcpyDtoH_v2(void* to, uint64_t from, size_t size) {
  return copy(to, find(from, size), size);
}

int cuMemcpyHtoD_v2(uint64_t to, const void* from, size_t size) {
  return copy(find(to, size), from, size);
}
