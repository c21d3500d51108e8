#include "models/same_weights.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "base/strings.h"
#include "graph/document.h"
#include "models/safetensors.h"

namespace ortune {
namespace {

bool holds_values(const Tensor& stored, const Tensor& wanted) {
  const bool is_half = stored.type() == DataType::float16 || stored.type() == DataType::bfloat16;
  if (stored.size() != wanted.size() || (!is_half && stored.type() != DataType::float32)) {
    return false;
  }
  // The tolerance is one unit in the last place of the stored type.
  const int half_bits = stored.type() == DataType::float16 ? 10 : 7;
  const int bits = is_half ? half_bits : 23;
  const std::vector<double> found = stored.to_doubles();
  const std::vector<double> values = wanted.to_doubles();
  // Some normalisation layers scale by 1 + weight, and exporters fold the 1 into the weight.
  return std::ranges::any_of(std::array{0.0, 1.0}, [&](double added) {
    return std::ranges::equal(found, values, [&](double have, double want) {
      return std::abs(have - (want + added)) <= std::ldexp(std::abs(have), -bits) + 1e-7;
    });
  });
}

}  // namespace

std::optional<bool> has_weights_of(const std::filesystem::path& graph,
                                   const ReadPart& safetensors) {
  const Safetensors file(safetensors, "the source's weights");
  std::vector<std::string> names = file.vectors();
  std::erase_if(names, [](const std::string& name) {
    const std::string lower = ascii_lower(name);
    return !contains(lower, "norm") && !contains(lower, ".ln");
  });
  if (names.empty()) return std::nullopt;
  const Document document = Document::load(graph);
  // The first and the last may belong to a head that the export leaves out.
  const std::set<std::size_t> picked{names.size() / 3, names.size() / 2, names.size() * 2 / 3};
  return std::ranges::all_of(picked, [&](std::size_t index) {
    const Tensor wanted = file.read(names[index]);
    return std::ranges::any_of(document.graph.initializers, [&](const auto& each) {
      return holds_values(each.second.tensor, wanted);
    });
  });
}

}  // namespace ortune
