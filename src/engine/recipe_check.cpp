#include "engine/recipe_check.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/base64.h"
#include "base/elements.h"
#include "base/hash.h"
#include "base/strings.h"
#include "engine/cache_key.h"
#include "engine/engine.h"
#include "engine/rewritten.h"
#include "hardware/int8.h"
#include "hardware/machine.h"
#include "plan/recipe.h"
#include "store/verdicts.h"

namespace ortune {
namespace {

// To keep plans small, an input is stored as a prefix that is repeated, and outputs are subsampled.
constexpr std::size_t kInputBytes = 8 * std::size_t{2039};
constexpr std::size_t kOutputNumbers = 2048;
constexpr std::size_t kLargestInput = std::size_t{1} << 28U;

/// The factor by which the error may grow. Rounding differs between machines, so the error varies a
/// little, and more so when it is measured on few values.
constexpr double kErrorTolerance = 1.25;

Json inputs_to_json(const Tensors& inputs) {
  Json list = Json::array();
  for (const auto& [name, tensor] : inputs) {
    list.push_back({{"name", name},
                    {"type", to_string(tensor.type())},
                    {"shape", tensor.shape()},
                    {"data", encode_base64(text_of(tensor.bytes()).substr(0, kInputBytes))}});
  }
  return list;
}

Tensors inputs_from(const Json& list) {
  Tensors inputs;
  for (const Json& each : list) {
    const Shape shape = each.at("shape");
    const auto data = decode_base64(each.at("data").get<std::string>());
    if (!data || element_count(shape).value_or(kLargestInput) >= kLargestInput) {
      reject_json("an input is damaged");
    }
    const Tensor tensor(enum_member<DataType>(each, "type"), shape);
    const auto bytes = tensor.mutable_bytes();
    for (std::size_t i = 0; i < bytes.size() && !data->empty(); ++i) {
      bytes[i] = static_cast<std::byte>((*data)[i % data->size()]);
    }
    inputs.push_back({each.at("name"), tensor});
  }
  return inputs;
}

std::vector<float> subsampled(const Tensors& outputs) {
  std::vector<float> numbers;
  for (const auto& [name, tensor] : outputs) {
    if (!is_floating(tensor.type())) continue;
    const std::vector<double> values = tensor.to_doubles();
    // An odd stride avoids sampling the same few channels in every row.
    const std::size_t step = (values.size() * outputs.size() / kOutputNumbers) | 1U;
    for (std::size_t i = 0; i < values.size(); i += step) {
      numbers.push_back(static_cast<float>(values[i]));
    }
  }
  return numbers;
}

double relative_error(const std::vector<float>& reference, const std::vector<float>& actual) {
  double error = 0;
  double size = 1e-30;
  for (std::size_t i = 0; i < reference.size(); ++i) {
    error += std::pow(actual[i] - reference[i], 2);
    size += std::pow(reference[i], 2);
  }
  return std::sqrt(error / size);
}

std::vector<float> run_rewritten(const Context& context, const Runtime& runtime, const Model& model,
                                 const Recipe& recipe, const EngineOptions& options,
                                 const Tensors& inputs) {
  const Model graph =
      rewritten(context, runtime, model, of_main_graph(recipe.rewrites), options.cache);
  return subsampled(Engine(context, runtime, graph, options).run(inputs, {}));
}

std::string check_samples(const Context& context, const Runtime& runtime, const Model& model,
                          const Recipe& recipe, const EngineOptions& options) {
  const Json samples = parse_json(recipe.samples);
  const std::vector<float> here =
      run_rewritten(context, runtime, model, recipe, options, inputs_from(samples.at("inputs")));
  const auto numbers = [&](const char* key) {
    return unpack_floats(samples.at(key).get<std::string>(), here.size());
  };
  const std::vector<float> reference = numbers("reference");
  const double tuned_error = relative_error(reference, numbers("outputs"));
  const double local_error = relative_error(reference, here);
  if (local_error <=
      std::max((kErrorTolerance + (1 / std::sqrt(static_cast<double>(here.size())))) * tuned_error,
               Gate().max_relative_error)) {
    return {};
  }
  return fmt::format("its error on its samples is {:.1e} here, and was {:.1e}", local_error,
                     tuned_error);
}

/// Whether its weights use the full 8-bit range, which saturates on x86 without VNNI.
bool has_full_range_weights(const Rewrite& rewrite) try {
  return member(parse_json(rewrite.parameters), "weight_bits") == 8;
} catch (const Json::exception&) {
  return false;
}

}  // namespace

std::string make_samples(const Context& context, const Runtime& runtime, const Model& model,
                         const Recipe& recipe, const EngineOptions& options,
                         const Tensors& inputs) {
  const Json stored = inputs_to_json(inputs);
  const Tensors restored = inputs_from(stored);
  const EngineOptions plain{.settings = options.settings, .providers = Providers(1)};
  return dump_json(Json{
      {"inputs", stored},
      {"reference", pack_floats(run_rewritten(context, runtime, model, {}, plain, restored))},
      {"outputs", pack_floats(run_rewritten(context, runtime, model, recipe, options, restored))}});
}

std::string recheck(const Context& context, const Runtime& runtime, const Model& model,
                    const Recipe& recipe, const EngineOptions& options) {
  if (recipe.samples.empty()) return "it has no samples to check it on";
  // The samples may lack the extreme values that saturate, so they cannot show this.
  if (is_cpu_only(options.providers) && saturates_int8(probe_machine()) &&
      std::ranges::any_of(recipe.rewrites, has_full_range_weights)) {
    return "its 8-bit weights would saturate on this CPU";
  }
  Hasher key;
  key.add(cache_key(context, runtime, model, options)).add(recipe.samples);
  key.add(dump_json(recipe.rewrites));
  try {
    return kept_verdict(context, key.hex(),
                        [&] { return check_samples(context, runtime, model, recipe, options); });
  } catch (const Json::exception& error) {
    return fmt::format("its samples do not fit: {}", explain(error));
  } catch (const Error& error) {
    if (error.code() == ErrorCode::cancelled) throw;
    return error.cause();
  }
}

}  // namespace ortune
