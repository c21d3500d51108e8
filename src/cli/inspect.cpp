#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "cli/common_flags.h"
#include "cli/documents.h"
#include "cli/loading.h"
#include "cli/text.h"

namespace ortune::cli {
namespace {

std::string summary_table(const Model& model) {
  const GraphInfo& info = model.info();
  Words opsets;
  opsets.reserve(info.opsets.size());
  for (const auto& [domain, version] : info.opsets) {
    opsets.push_back(fmt::format("{} {}", domain, version));
  }
  Words weights;
  weights.reserve(info.weights.size());
  for (const auto& [type, count] : info.weights) {
    weights.push_back(
        fmt::format("{} {}", format_count(static_cast<std::uint64_t>(count)), to_string(type)));
  }
  Rows rows{{"model", model.name()},
            {"commit", model.commit()},
            {"file", model.path().string()},
            {"modules", model.modules().size() > 1 ? join(model.modules()) : ""},
            {"external", join(info.external_files)},
            {"size", format_bytes(info.bytes)},
            {"precision", info.precision},
            {"weights", join(weights)},
            {"opsets", fmt::format("{} (IR {})", fmt::join(opsets, ", "), info.ir_version)},
            {"producer", info.producer}};
  std::erase_if(rows, [](const auto& row) { return row[1].empty(); });
  return format_table(rows, "ll");
}

std::string values_table(const char* title, const std::vector<ValueInfo>& values) {
  Rows rows;
  for (const ValueInfo& value : values) rows.push_back({value.name, describe(value)});
  return fmt::format("\n{}\n{}", title, format_table(rows, "ll", "  "));
}

std::string operators_table(const GraphInfo& info) {
  std::vector<std::pair<std::string, std::int64_t>> counts(info.operators.begin(),
                                                           info.operators.end());
  std::ranges::stable_sort(counts, std::greater{}, [](const auto& entry) { return entry.second; });
  Rows rows;
  std::int64_t nodes = 0;
  for (const auto& [name, count] : counts) {
    rows.push_back({std::to_string(count), name});
    nodes += count;
  }
  return fmt::format("\noperators ({} in all)\n{}", nodes, format_table(rows, "rl", "  "));
}

Outcome inspect_command(const Invocation& call) {
  const Model model = open_model(call);
  const GraphInfo& info = model.info();
  call.print_result(interop::inspection(model),
                    summary_table(model) + values_table("inputs", info.inputs) +
                        values_table("outputs", info.outputs) + operators_table(info));
  return Outcome::done;
}

}  // namespace

void add_inspect(const Flags& program, Arguments& args) {
  add_model_command(program, args,
                    {"inspect", "Describe a model without running it", inspect_command});
}

}  // namespace ortune::cli
