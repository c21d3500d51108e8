#include "graph/ops/operator.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "base/fused_operators.h"
#include "base/strings.h"
#include "graph/ops/rules.h"
#include "ortune/error.h"

namespace ortune::ops {
namespace {

constexpr Operator kUnknown{};

/// The rows that have this name, with the standard domain's first.
std::span<const Operator* const> rows_named(const std::string& name) {
  static const auto kIndex = [] {
    std::unordered_map<std::string, std::vector<const Operator*>> index;
    for (const auto family :
         {elementwise_operators(), reshaping_operators(), indexing_operators(),
          reducing_operators(), product_operators(), layer_operators(), fused_operators()}) {
      for (const Operator& row : family) {
        for (const std::string& each : split(row.names, ' ')) {
          auto& rows = index[each];
          rows.insert(row.domain.empty() ? rows.begin() : rows.end(), &row);
        }
      }
    }
    return index;
  }();
  const auto found = kIndex.find(name);
  return found == kIndex.end() ? std::span<const Operator* const>() : found->second;
}

const Operator& row_in(std::string_view domain, const std::string& name) {
  const auto rows = rows_named(name);
  const auto found = std::ranges::find(rows, domain, &Operator::domain);
  return found == rows.end() ? kUnknown : **found;
}

}  // namespace

const Operator& of(const Node& node) { return row_in(node.domain, node.op); }

const Operator& named(std::string_view name) {
  const auto rows = rows_named(std::string(name));
  return rows.empty() ? kUnknown : *rows[0];
}

std::int64_t count_nodes(const GraphInfo& graph, Trait trait) {
  std::int64_t total = 0;
  for (const auto& [key, count] : graph.operators) {
    const std::size_t colons = key.find("::");
    const Operator& row = colons == std::string::npos
                              ? row_in("", key)
                              : row_in(key.substr(0, colons), key.substr(colons + 2));
    if (row.is(trait)) total += count;
  }
  return total;
}

std::optional<std::size_t> position_in(std::string_view names, std::string_view name) {
  for (std::size_t position = 0; !names.empty(); ++position) {
    const std::string_view word = names.substr(0, names.find(' '));
    if (word == name) return position;
    names.remove_prefix(std::min(names.size(), word.size() + 1));
  }
  return std::nullopt;
}

std::optional<std::size_t> Operator::find_input(std::string_view name) const {
  return signature != nullptr ? fused::find(signature->inputs, name) : position_in(inputs, name);
}

std::size_t Operator::input(std::string_view name) const {
  if (const auto position = find_input(name)) return *position;
  throw Error(ErrorCode::internal, "the graph cannot be rewritten",
              fmt::format("the description of `{}` has no input `{}`", names, name),
              "please report this");
}

}  // namespace ortune::ops
