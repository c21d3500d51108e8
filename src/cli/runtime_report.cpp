#include "cli/runtime_report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/text.h"

namespace ortune::cli {
namespace {

std::string_view trust_text(Trust trust) {
  if (trust == Trust::catalogue) return "hash from the catalogue";
  return trust == Trust::given ? "hash as given" : "hash trusted on first use";
}

}  // namespace

std::string runtimes_table(const std::vector<RuntimeInfo>& runtimes, std::string_view indent) {
  Rows rows;
  for (const RuntimeInfo& each : runtimes) {
    const RuntimeBuild& build = each.build;
    Words notes{std::string(trust_text(each.trust))};
    if (!each.damage.empty()) notes = {"damaged: " + each.damage};
    if (each.pinned) notes.emplace_back("pinned");
    if (!build.compute_capabilities.empty()) {
      notes.push_back(
          fmt::format("for compute capability {}", fmt::join(build.compute_capabilities, ", ")));
    }
    rows.push_back({build.id(), build.platform, format_bytes(each.bytes),
                    std::string(to_string(build.source)), join(notes, "; ")});
  }
  return format_table(rows, "llrll", indent);
}

std::string installation_line(const Installation& installation, bool dry_run) {
  const RuntimeInfo& runtime = installation.runtime;
  std::string_view verb = installation.changed ? "installed" : "already have";
  if (dry_run && (runtime.path.empty() || !runtime.damage.empty())) verb = "would install";
  return fmt::format(
      "{} {} for {} ({}{})\n", verb, printable(runtime.build.id()), runtime.build.platform,
      runtime.bytes == 0 ? "" : format_bytes(runtime.bytes) + ", ", trust_text(runtime.trust));
}

}  // namespace ortune::cli
