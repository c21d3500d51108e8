#include "engine/device_memory.h"

#include <fmt/format.h>

#include "base/platform/library.h"
#include "base/strings.h"
#include "ort/element_types.h"
#include "ortune/error.h"

namespace ortune {

DeviceMemory::DeviceMemory(const ort::Library& library, const ort::OrtSession* session,
                           const ProviderChoice& provider)
    : library_(library),
      device_(parse_integer<int>(provider.value_of(Role::device_index)).value_or(0)),
      cuda_(provider.spec->vendor == Vendor::nvidia ? find_cuda() : Cuda()),
      info_(library.create(library.api().ReleaseMemoryInfo, library.api().CreateMemoryInfo,
                           std::string(provider.spec->device_memory).c_str(),
                           ort::OrtDeviceAllocator, device_, ort::OrtMemTypeDefault)),
      allocator_(library.create(library.api().ReleaseAllocator, library.api().CreateAllocator,
                                session, info_.get())) {
  if (cuda_.copy == nullptr && library.api().CopyTensors == nullptr) {
    throw Error(ErrorCode::unsupported, {},
                "ONNX Runtime copies tensors to this device only from 1.23 on");
  }
}

// ONNX Runtime's CopyTensors works only for plugins, so CUDA copies use the cudart library that the
// provider has loaded.
DeviceMemory::Cuda DeviceMemory::find_cuda() {
  for (const char* name :
       {"libcudart.so.13", "libcudart.so.12", "cudart64_13.dll", "cudart64_12.dll"}) {
    if (platform::loaded_library(name).empty()) continue;
    const Cuda cuda{
        reinterpret_cast<decltype(Cuda::set_device)>(
            platform::system_symbol(name, "cudaSetDevice")),
        reinterpret_cast<decltype(Cuda::copy)>(platform::system_symbol(name, "cudaMemcpy")),
        reinterpret_cast<decltype(Cuda::wait)>(
            platform::system_symbol(name, "cudaStreamSynchronize"))};
    if (cuda.set_device != nullptr && cuda.copy != nullptr && cuda.wait != nullptr) return cuda;
  }
  throw Error(ErrorCode::unsupported, {}, "CUDA's runtime library is not loaded");
}

ort::Value DeviceMemory::allocate(const Tensor& like) const {
  const ort::Api& api = library_.api();
  return library_.create(api.ReleaseValue, api.CreateTensorAsOrtValue, allocator_.get(),
                         like.shape().data(), like.shape().size(),
                         ort::ONNXTensorElementDataType{ort::to_element_type(like.type())});
}

void* DeviceMemory::address_of(ort::OrtValue* value) const {
  void* address = nullptr;
  library_.api().check(library_.api().GetTensorMutableData(value, &address));
  return address;
}

void DeviceMemory::copy_with_cuda(void* to, const void* from, std::size_t size) const {
  constexpr int kEitherDirection = 4;
  int status = cuda_.set_device(device_);
  if (status == 0) status = cuda_.copy(to, from, size, kEitherDirection);
  // A copy from pageable memory may return early, and the provider's stream does not wait for it.
  if (status == 0) status = cuda_.wait(nullptr);
  if (status != 0) {
    throw Error(ErrorCode::provider, {},
                fmt::format("a copy to or from the GPU failed with CUDA error {}", status));
  }
}

void DeviceMemory::upload(const Tensor& from, ort::OrtValue* to) const {
  if (from.bytes().empty()) return;
  if (cuda_.copy != nullptr) {
    copy_with_cuda(address_of(to), from.bytes().data(), from.bytes().size());
    return;
  }
  const ort::Value host = ort::wrap(library_, from);
  const ort::OrtValue* source = host.get();
  library_.api().check(library_.api().CopyTensors(library_.env(), &source, &to, nullptr, 1));
}

void DeviceMemory::download(ort::OrtValue* from, const Tensor& to) const {
  if (to.bytes().empty()) return;
  if (cuda_.copy != nullptr) {
    copy_with_cuda(to.mutable_bytes().data(), address_of(from), to.bytes().size());
    return;
  }
  const ort::Value host = ort::wrap(library_, to);
  ort::OrtValue* target = host.get();
  library_.api().check(library_.api().CopyTensors(library_.env(), &from, &target, nullptr, 1));
}

}  // namespace ortune
