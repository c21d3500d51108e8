#include "kernels/call.h"

#include <algorithm>
#include <atomic>
#include <stdexcept>
#include <vector>

#include "base/elements.h"
#include "ort/value.h"

namespace ortune::kernels {

void Call::require(bool holds, const char* fault) {
  if (!holds) throw std::invalid_argument(fault);
}

const void* Call::read(std::size_t index, Shape& shape, std::size_t& size) const {
  const ort::Api& api = library.api();
  const ort::OrtValue* value = nullptr;
  api.check(api.KernelContext_GetInput(context, index, &value));
  require(value != nullptr, "an input is missing");
  shape = ort::type_and_shape(library, value).second;
  size = element_count(shape).value_or(0);
  void* data = nullptr;
  api.check(api.GetTensorMutableData(const_cast<ort::OrtValue*>(value), &data));
  return data;
}

void* Call::write(std::size_t index, const Shape& shape) const {
  const ort::Api& api = library.api();
  ort::OrtValue* value = nullptr;
  api.check(api.KernelContext_GetOutput(context, index, shape.data(), shape.size(), &value));
  require(value != nullptr, "an output is missing");
  void* data = nullptr;
  api.check(api.GetTensorMutableData(value, &data));
  return data;
}

std::size_t Call::panel() const {
  require(std::cmp_equal(attributes.panel, kernels.panel),
          "the weights are packed for another instruction set");
  return kernels.panel;
}

Epilogue Call::activation() const {
  require(attributes.activation >= 0 && attributes.activation < fused::kActivations,
          "the activation is out of range");
  return {static_cast<fused::Activation>(attributes.activation), attributes.slope};
}

void Call::parallel(std::size_t count, const std::function<void(std::size_t)>& task) const {
  if (threads == 1 || count < 2) {
    for (std::size_t i = 0; i < count; ++i) task(i);
    return;
  }
  struct Work {
    const std::function<void(std::size_t)>& task;
    std::atomic<bool> out_of_memory = false;
  } work{task};
  const auto run = [](void* self, std::size_t index) {
    try {
      static_cast<Work*>(self)->task(index);
    } catch (const std::bad_alloc&) {
      static_cast<Work*>(self)->out_of_memory = true;
    }
  };
  library.api().check(library.api().KernelContext_ParallelFor(context, run, count, 0, &work));
  if (work.out_of_memory) throw std::bad_alloc();
}

void Call::for_rows(std::size_t rows, std::size_t width,
                    const std::function<void(std::size_t, float*)>& each) const {
  constexpr std::size_t kWorthAThread = 8192;
  const std::size_t parts = std::clamp<std::size_t>(rows * width / kWorthAThread, 1, threads);
  parallel(parts, [&](std::size_t part) {
    float* const scratch = scratch_floats(width);
    const std::size_t end = rows * (part + 1) / parts;
    for (std::size_t row = rows * part / parts; row < end; ++row) each(row, scratch);
  });
}

float* scratch_floats(std::size_t count, Scratch kind) {
  struct alignas(64) Line {
    std::array<float, 16> values;
  };
  thread_local std::array<std::vector<Line>, 3> kinds;
  std::vector<Line>& lines = kinds.at(static_cast<std::size_t>(kind));
  if (lines.size() <= count / 16) lines.resize((count / 16) + 1);
  return reinterpret_cast<float*>(lines.data());
}

}  // namespace ortune::kernels
