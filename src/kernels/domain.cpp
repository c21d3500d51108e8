#include "kernels/domain.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "kernels/operators.h"
#include "kernels/select.h"
#include "ort/custom_op.h"

namespace ortune::kernels {
namespace {

struct OperatorSpec {
  const char* name;
  // A letter each: `f` is float32, `i` int32, `s` int8 and `u` uint8.
  std::string_view inputs;
  std::string_view outputs;
  void (*run)(const Call&);
};

constexpr auto kOperators = std::to_array<OperatorSpec>({
    {"Quantise", "ff", "uf", run_quantise},
    {"Norm", "ffffff", "ffuf", run_norm},
    {"Linear", "ufsifff", "fuf", run_linear},
    {"Attention", "fffffi", "f", run_attention},
    {"Pack", "fi", "f", run_pack},
    {"Unpack", "fi", "f", run_unpack},
    {"Pool", "fi", "f", run_pool},
});

ort::ONNXTensorElementDataType type_of(char letter) {
  constexpr std::array kTypes{DataType::float32, DataType::int32, DataType::int8, DataType::uint8};
  return ort::ONNXTensorElementDataType{
      static_cast<int>(kTypes[std::string_view("fisu").find(letter)])};
}

Parameters read_parameters(const ort::Api& api, const ort::OrtKernelInfo* info) {
  Parameters all;
  const auto read = [&](auto get, const char* name, auto& value) {
    if (ort::OrtStatus* absent = get(info, name, &value)) api.ReleaseStatus(absent);
  };
  for (const auto& [name, value] : {std::pair{"out_top", &all.out_top},
                                    {"out_zero_point", &all.out_zero_point},
                                    {"keep_sum", &all.keep_sum},
                                    {"columns", &all.columns},
                                    {"zero_point", &all.zero_point},
                                    {"terms", &all.terms},
                                    {"gelu", &all.gelu},
                                    {"heads", &all.heads},
                                    {"query_start", &all.query_start},
                                    {"key_start", &all.key_start},
                                    {"value_start", &all.value_start},
                                    {"zero_nan", &all.zero_nan},
                                    {"maximum", &all.maximum}}) {
    read(api.KernelInfoGetAttribute_int64, name, *value);
  }
  read(api.KernelInfoGetAttribute_float, "epsilon", all.epsilon);
  read(api.KernelInfoGetAttribute_float, "scale", all.scale);
  return all;
}

struct Operator : ort::OrtCustomOp {
  const OperatorSpec* spec = nullptr;
  const ort::Library* library = nullptr;
  std::size_t threads = 1;
};

struct Instance {
  const Operator& op;
  Parameters parameters;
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
                  *kernel = new Instance{self(op), read_parameters(self(op).library->api(), info)};
                });
              },
          .KernelComputeV2 =
              [](void* kernel, ort::OrtKernelContext* context) {
                const Instance& node = *static_cast<const Instance*>(kernel);
                return status_of(node.op, [&] {
                  node.op.spec->run({*node.op.library, context, node.parameters,
                                     *usable_kernels().front(), node.op.threads});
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
