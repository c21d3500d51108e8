#include "graph/rewrites.h"

#include <fmt/format.h>

#include "base/named.h"
#include "base/strings.h"
#include "base/suggest.h"
#include "graph/gpu/gpu.h"
#include "graph/kernels/kernels.h"
#include "graph/passes/passes.h"
#include "graph/portable/portable.h"
#include "graph/precision/int8.h"
#include "graph/precision/int8_convolution.h"
#include "graph/precision/precision.h"
#include "ortune/error.h"

namespace ortune {
namespace {

using Reports = std::vector<FusionReport>;

constexpr const char* kWebGpuOpsRewrite = "webgpu_ops";

/// Adapts a pass that takes no parameters.
template <auto pass>
Reports plain(Document& document, const Json& parameters, const Evaluator& evaluate) {
  if (!parameters.empty()) reject_json("it takes no parameters");
  if constexpr (requires { FusionReport(pass(document)); }) {
    return {pass(document)};
  } else if constexpr (requires { pass(document); }) {
    pass(document);
  } else {
    pass(document, evaluate, Premise::none);
  }
  return {};
}

/// Adapts a pass that takes parameters and looks for no pattern.
template <auto pass>
Reports unreported(Document& document, const Json& parameters, const Evaluator& /*evaluate*/) {
  pass(document, parameters);
  return {};
}

/// Every exact rewrite that pays on the CPU. Plans name linear layers, so those must get the same
/// names whatever the task promises.
Reports fuse(Document& document, const Json& parameters, const Evaluator& evaluate) {
  fold(document, evaluate);
  Reports reports{fuse_layer_norm(document), fuse_gelu(document), fuse_attention(document)};
  fold(document, evaluate);
  drop_attention_biases(document);
  reports.push_back(merge_projections(document));
  split_attention(document);
  if (const Premise premise = premise_of(parameters); premise != Premise::none) {
    drop_cache(document);
    fold(document, evaluate, premise);
  }
  separate_residuals(document);
  resize_by_products(document);
  return reports;
}

void fix_dims(Document& document, const Json& parameters) {
  const Json& given = parameters.at("dims");
  const auto is_size = [](const Json& size) { return size.is_number_integer() && size > 0; };
  if (!given.is_object() || !std::ranges::all_of(given, is_size)) {
    reject_json("`dims` must give each name a size of at least 1");
  }
  fix_dimensions(document, given.get<std::map<std::string, std::int64_t>>());
}

constexpr auto kRewrites = std::to_array<RewriteSpec>({
    {.name = kFuseRewrite, .run = fuse, .takes_promises = true},
    {.name = "fold", .run = plain<fold>},
    {.name = "layer_norm", .run = plain<fuse_layer_norm>},
    {.name = "gelu", .run = plain<fuse_gelu>},
    {.name = "attention", .run = plain<fuse_attention>},
    {.name = "attention_biases", .run = plain<drop_attention_biases>},
    {.name = "spread_bias", .run = plain<spread_attention_bias>},
    {.name = "qkv", .run = plain<merge_projections>},
    {.name = "residual", .run = plain<separate_residuals>},
    {.name = "resize", .run = plain<resize_by_products>},
    {.name = "embedding", .run = plain<fuse_embedding>},
    {.name = kGpuOpsRewrite, .run = use_gpu_ops, .takes_promises = true},
    {.name = kWebGpuOpsRewrite, .run = use_webgpu_ops, .takes_promises = true},
    {.name = kScoresRewrite, .run = plain<ask_for_scores>},
    {.name = "packed", .run = pack_for_cuda, .takes_promises = true},
    {.name = kCudaCheckRewrite, .run = check_cuda_kernels},
    {.name = "standard_ops", .run = use_standard_ops},
    {.name = "coreml_ops", .run = use_coreml_ops},
    {.name = kLstmStepRewrite, .run = plain<unroll_lstm_step>},
    {.name = kUnsignedWeights, .run = plain<make_weights_unsigned>},
    {.name = "fix_dims", .calibrated = true, .run = unreported<fix_dims>},
    {.name = "int8", .lossy = true, .run = unreported<int8>, .calibrate = calibrate_int8},
    {.name = "weight_only", .lossy = true, .run = plain<weight_only>},
    {.name = "dequantize", .lossy = true, .run = plain<dequantize>},
    {.name = "static_int8",
     .lossy = true,
     .calibrated = true,
     .run = unreported<static_int8>,
     .calibrate = calibrate_static_int8},
    {.name = "fp16", .lossy = true, .run = unreported<fp16>, .calibrate = calibrate_fp16},
    {.name = kInt8ConvRewrite,
     .lossy = true,
     .calibrated = true,
     .run = use_int8_convolutions,
     .calibrate = calibrate_int8_convolutions,
     .needs_kernels = true,
     .packs = true},
    {.name = kKernelsRewrite,
     .run = use_kernels,
     .needs_kernels = true,
     .packs = true,
     .takes_promises = true},
    {.name = kInt16Rewrite,
     .lossy = true,
     .run = plain<use_int16>,
     .needs_kernels = true,
     .after = kKernelsRewrite},
});

}  // namespace

std::span<const RewriteSpec> rewrite_specs() { return kRewrites; }

bool needs_kernels(const Rewrite& rewrite) {
  const RewriteSpec* spec = find_named(kRewrites, rewrite.name);
  return spec != nullptr && spec->needs_kernels;
}

const RewriteSpec& find_rewrite(std::string_view name) {
  if (const RewriteSpec* spec = find_named(kRewrites, name)) return *spec;
  std::vector<std::string> known;
  known.reserve(kRewrites.size());
  for (const RewriteSpec& spec : kRewrites) known.emplace_back(spec.name);
  throw Error(ErrorCode::invalid_argument, fmt::format("there is no rewrite `{}`", name),
              "the name is misspelt, or comes from a newer release of ortune",
              suggest(name, known));
}

std::vector<FusionReport> apply(Document& document, const Rewrite& rewrite,
                                const Evaluator& evaluate) {
  const RewriteSpec& spec = find_rewrite(rewrite.name);
  try {
    const Json parameters =
        rewrite.parameters.empty() ? Json::object() : parse_json(rewrite.parameters);
    if (!parameters.is_object()) reject_json("its parameters are not an object");
    if (spec.calibrated && parameters.empty()) reject_json("it has no parameters");
    Document changed = document;
    Reports reports = spec.run(changed, parameters, evaluate);
    document = std::move(changed);
    std::erase_if(reports,
                  [](const auto& each) { return each.matched == 0 && each.missed.empty(); });
    for (FusionReport& report : reports) {
      report.rewrite = rewrite.name;
      report.module = rewrite.module;
    }
    return reports;
  } catch (const Json::exception& error) {
    throw Error(ErrorCode::invalid_plan,
                fmt::format("the rewrite `{}` cannot be applied", spec.name), explain(error),
                "run `ortune tune` for a new plan");
  }
}

void drop_misses_before(const Rewrite& rewrite, std::vector<FusionReport>& reports) {
  if (rewrite.name != kKernelsRewrite && rewrite.name != kGpuOpsRewrite &&
      rewrite.name != kWebGpuOpsRewrite) {
    return;
  }
  for (FusionReport& report : reports) report.missed.clear();
  std::erase_if(reports, [](const FusionReport& each) { return each.matched == 0; });
}

namespace {

std::string what_was_missed(const FusionReport& report) {
  if (report.pattern == "packing") return "padding was not skipped";
  if (report.rewrite == kCudaCheckRewrite) return "attention gets no fused CUDA kernel";
  if (report.pattern == "partition") return "the graph leaves CoreML";
  if (report.pattern == "standard_form") return "an operator of ONNX Runtime's own stays";
  std::string pattern = report.pattern;
  std::ranges::replace(pattern, '_', ' ');
  return pattern +
         (report.rewrite == kKernelsRewrite ? " did not get ortune's kernel" : " was not fused");
}

}  // namespace

std::vector<std::string> describe_misses(const std::vector<FusionReport>& reports) {
  std::vector<std::string> sentences;
  for (const FusionReport& report : reports) {
    for (const auto& [reason, values] : report.missed) {
      sentences.push_back(fmt::format(
          "{} in {}{}: {}.", what_was_missed(report), counted(std::ssize(values), "layer"),
          report.module.empty() ? "" : " of the " + report.module, reason));
    }
  }
  return sentences;
}

}  // namespace ortune
