#include "kernels/domain.h"

#include <algorithm>
#include <array>
#include <type_traits>

#include "kernels/operators.h"
#include "kernels/select.h"
#include "ort/custom_op.h"

namespace ortune::kernels {
namespace {

struct OperatorSpec : fused::Signature {
  void (*run)(const Call&);
};

constexpr auto kOperators = std::to_array<OperatorSpec>({
    {fused::kQuantise, run_quantise},
    {fused::kNorm, run_norm},
    {fused::kLinear, run_linear},
    {fused::kDense, run_dense},
    {fused::kPositionDense, run_position_dense},
    {fused::kDense16, run_dense16},
    {fused::kAttention, run_attention},
    {fused::kRelativeAttention, run_relative_attention},
    {fused::kPack, run_pack},
    {fused::kUnpack, run_unpack},
    {fused::kPool, run_pool},
    {fused::kDirectConv, run_direct_conv},
    {fused::kDirectConv8, run_direct_conv8},
    {fused::kWinogradConv, run_winograd_conv},
    {fused::kTransposedConv, run_transposed_conv},
    {fused::kDepthwiseConv, run_depthwise_conv},
    {fused::kWindowPool, run_window_pool},
    {fused::kGlobalPool, run_global_pool},
    {fused::kCombine, run_combine},
});

ort::ONNXTensorElementDataType type_of(const fused::Operand& operand) {
  return ort::ONNXTensorElementDataType{static_cast<int>(operand.type)};
}

fused::Attributes read_attributes(const ort::Api& api, const ort::OrtKernelInfo* info) {
  fused::Attributes all;
  all.for_each([&]<class T>(const char* name, T& value) {
    ort::OrtStatus* absent = nullptr;
    if constexpr (std::is_same_v<T, float>) {
      absent = api.KernelInfoGetAttribute_float(info, name, &value);
    } else {
      absent = api.KernelInfoGetAttribute_int64(info, name, &value);
    }
    if (absent != nullptr) api.ReleaseStatus(absent);
  });
  return all;
}

struct Operator : ort::OrtCustomOp {
  const OperatorSpec* spec = nullptr;
  const ort::Library* library = nullptr;
  std::size_t threads = 1;
};

struct Instance {
  const Operator& op;
  fused::Attributes attributes;
};

const Operator& self(const ort::OrtCustomOp* op) { return *static_cast<const Operator*>(op); }

/// No exception may pass through ONNX Runtime's C interface.
template <class Step>
ort::OrtStatus* status_of(const Operator& op, Step step) noexcept {
  try {
    step();
    return nullptr;
  } catch (const std::exception& error) {
    return op.library->api().CreateStatus(ort::ORT_INVALID_ARGUMENT, error.what());
  }
}

ort::OrtCustomOp callbacks() {
  using Op = const ort::OrtCustomOp*;
  const auto required = [](Op, std::size_t) { return ort::INPUT_OUTPUT_REQUIRED; };
  const auto one = [](Op) { return 1; };
  return {.GetName = [](Op op) { return self(op).spec->name; },
          .GetExecutionProviderType = [](Op) { return "CPUExecutionProvider"; },
          .GetInputType = [](Op op, std::size_t i) { return type_of(self(op).spec->inputs[i]); },
          .GetInputTypeCount = [](Op op) { return self(op).spec->inputs.size(); },
          .GetOutputType = [](Op op, std::size_t i) { return type_of(self(op).spec->outputs[i]); },
          .GetOutputTypeCount = [](Op op) { return self(op).spec->outputs.size(); },
          .KernelDestroy = [](void* kernel) { delete static_cast<Instance*>(kernel); },
          .GetInputCharacteristic = required,
          .GetOutputCharacteristic = required,
          .GetInputMemoryType = [](Op, std::size_t) { return ort::OrtMemTypeDefault; },
          .GetVariadicInputMinArity = one,
          .GetVariadicInputHomogeneity = one,
          .GetVariadicOutputMinArity = one,
          .GetVariadicOutputHomogeneity = one,
          .CreateKernelV2 =
              [](Op op, const ort::OrtApi*, const ort::OrtKernelInfo* info, void** kernel) {
                return status_of(self(op), [&] {
                  *kernel = new Instance{self(op), read_attributes(self(op).library->api(), info)};
                });
              },
          .KernelComputeV2 =
              [](void* kernel, ort::OrtKernelContext* context) {
                const Instance& node = *static_cast<const Instance*>(kernel);
                return status_of(node.op, [&] {
                  node.op.spec->run({*node.op.library, context, *node.op.spec, node.attributes,
                                     chosen_kernels(), node.op.threads});
                });
              }};
}

struct Domain {
  std::array<Operator, kOperators.size()> operators;
  ort::Handle<ort::OrtCustomOpDomain> handle{nullptr, nullptr};
};

}  // namespace

std::shared_ptr<const void> add_operators(const ort::Library& library,
                                          ort::OrtSessionOptions* options, int threads) {
  const ort::Api& api = library.api();
  auto domain = std::make_shared<Domain>();
  domain->handle =
      library.create(api.ReleaseCustomOpDomain, api.CreateCustomOpDomain, kKernelDomain);
  for (std::size_t i = 0; i < kOperators.size(); ++i) {
    domain->operators[i] = {callbacks(), &kOperators[i], &library,
                            static_cast<std::size_t>(std::max(1, threads))};
    api.check(api.CustomOpDomain_Add(domain->handle.get(), &domain->operators[i]));
  }
  api.check(api.AddCustomOpDomain(options, domain->handle.get()));
  return domain;
}

}  // namespace ortune::kernels
