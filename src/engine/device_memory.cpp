#include "engine/device_memory.h"

#include "base/strings.h"
#include "ort/element_types.h"
#include "ortune/error.h"

namespace ortune {

int device_index(const ProviderChoice& provider) {
  return parse_integer<int>(provider.value_of(Role::device_index)).value_or(0);
}

DeviceMemory::DeviceMemory(const ort::Library& library, const ort::OrtSession* session,
                           const ProviderChoice& provider)
    : library_(library),
      info_(library.create(library.api().ReleaseMemoryInfo, library.api().CreateMemoryInfo,
                           std::string(provider.spec->device_memory).c_str(),
                           ort::OrtDeviceAllocator, device_index(provider),
                           ort::OrtMemTypeDefault)),
      allocator_(library.create(library.api().ReleaseAllocator, library.api().CreateAllocator,
                                session, info_.get())) {
  if (provider.spec->vendor == Vendor::nvidia) {
    cuda_.emplace(device_index(provider));
  } else if (library.api().CopyTensors == nullptr) {
    throw Error(ErrorCode::unsupported, {},
                "ONNX Runtime copies tensors to this device only from 1.23 on");
  }
}

ort::Value DeviceMemory::allocate(const Tensor& like) const {
  const ort::Api& api = library_.api();
  return library_.create(api.ReleaseValue, api.CreateTensorAsOrtValue, allocator_.get(),
                         like.shape().data(), like.shape().size(),
                         ort::ONNXTensorElementDataType{ort::to_element_type(like.type())});
}

void DeviceMemory::copy(std::span<const Pair> pairs, bool to_device) const {
  const ort::Api& api = library_.api();
  std::vector<CudaCopier::Block> blocks;
  for (const auto& [host, device] : pairs) {
    if (host.bytes().empty()) continue;
    if (cuda_) {
      auto* address = static_cast<std::byte*>(ort::address_of(library_, device));
      blocks.push_back({to_device ? address : host.mutable_bytes().data(),
                        to_device ? host.bytes().data() : address, host.bytes().size()});
      continue;
    }
    const ort::Value wrapped = ort::wrap(library_, host);
    const ort::OrtValue* from = to_device ? wrapped.get() : device;
    ort::OrtValue* to = to_device ? device : wrapped.get();
    api.check(api.CopyTensors(library_.env(), &from, &to, nullptr, 1));
  }
  if (cuda_ && to_device) cuda_->upload(blocks);
  if (cuda_ && !to_device) cuda_->download(blocks);
}

void DeviceMemory::upload(std::span<const Pair> pairs) const { copy(pairs, true); }

void DeviceMemory::download(std::span<const Pair> pairs) const { copy(pairs, false); }

}  // namespace ortune
