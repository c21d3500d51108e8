#include "ortune/explain.h"

#include <fmt/format.h>

#include "cli/common_flags.h"
#include "cli/documents.h"
#include "cli/html/reports.h"
#include "cli/inputs.h"
#include "cli/text.h"
#include "cli/values.h"
#include "ortune/providers.h"
#include "workflows/by_name.h"

namespace ortune::cli {
namespace {

std::string milliseconds(double seconds) { return format_number(seconds * 1000) + " ms"; }
std::string percent(double share) { return fmt::format("{:.1f}%", share * 100); }

std::string groups_table(const char* title, std::span<const NodeGroup> groups) {
  if (groups.empty()) return {};
  Rows rows;
  for (const NodeGroup& group : groups) {
    rows.push_back({group.op, group.provider, "x" + std::to_string(group.nodes.size()),
                    milliseconds(group.seconds), percent(group.share), group.reason});
    if (!group.remedy.empty()) rows.push_back({"", "", "", "", "", "remedy: " + group.remedy});
  }
  return fmt::format("\n{}\n{}", title, format_table(rows, "llrrrl", "  "));
}

std::string fusion_table(const std::vector<FusionReport>& reports) {
  Rows rows{{"rewrite", "pattern", "matched", "missed", ""}};
  for (const FusionReport& each : reports) {
    std::size_t missed = 0;
    for (const FusionMiss& miss : each.missed) missed += miss.values.size();
    if (each.matched + missed == 0) continue;
    rows.push_back(
        {each.module.empty() ? each.rewrite : fmt::format("{} ({})", each.rewrite, each.module),
         each.pattern, std::to_string(each.matched), std::to_string(missed),
         each.applied ? "" : "not applied"});
  }
  if (rows.size() == 1) return {};
  std::string text = "\nfusion\n" + format_table(rows, "llrrl", "  ");
  for (const std::string& miss : describe_misses(reports)) {
    text += fmt::format("  {}\n", printable(miss));
  }
  return text;
}

std::string placement_text(const Placement& placement) {
  constexpr std::size_t kCostliest = 10;
  const Configuration& configuration = placement.configuration;
  Rows head{{"runtime", configuration.runtime}, {"provider", join(configuration.providers, " + ")}};
  for (const auto& [provider, reason] : configuration.passed_over) {
    head.push_back({"", fmt::format("not {}: {}", provider, reason)});
  }
  head.push_back({"inputs", placement.inputs});
  head.push_back(
      {"one call", fmt::format("{}, of which {} outside any node", milliseconds(placement.seconds),
                               milliseconds(placement.unattributed_seconds))});
  Rows rows{{"provider", "nodes", "partitions", "time", "share"}};
  for (const ProviderShare& each : placement.providers) {
    rows.push_back(
        {each.provider,
         each.compiled_from ? fmt::format("{} (from {})", each.nodes, *each.compiled_from)
                            : std::to_string(each.nodes),
         std::to_string(each.partitions), milliseconds(each.seconds), percent(each.share)});
  }
  std::string text = format_table(head, "ll") + '\n' + format_table(rows, "lrrrr");
  text += groups_table(
      "costliest operators",
      std::span(placement.operators).first(std::min(kCostliest, placement.operators.size())));
  std::uint64_t copied = 0;
  for (const NodeGroup& group : placement.copies) copied += group.bytes;
  text += groups_table(fmt::format("copies between devices ({} bytes)", copied).c_str(),
                       placement.copies);
  text += groups_table("left on the CPU", placement.left_on_cpu);
  text +=
      groups_table("shape arithmetic on the CPU, which is harmless", placement.shape_arithmetic);
  text += fusion_table(placement.fusion);
  if (!placement.compute_plan.empty()) {
    text += "\nCoreML's compute plan, by its estimate of the cost\n";
  }
  for (const auto& [device, share] : placement.compute_plan) {
    text += fmt::format("  {:<14}{:>6}\n", device, percent(share));
  }
  if (!placement.notes.empty()) text += '\n';
  for (const std::string& note : placement.notes) {
    text += fmt::format("note: {}\n", printable(note));
  }
  return text;
}

Outcome explain_command(const Invocation& call, const Words& requirements) {
  const Arguments& args = call.args;
  std::vector<std::pair<std::string, double>> required;
  for (const std::string& text : requirements) {
    required.push_back(parse_requirement(text));
    required.back().first = provider_info(required.back().first).name;
  }
  const Model model = open_model(call);
  const SessionOptions session = session_options(call, model);
  const Placement placement = explain(call.context, model, read_work(call, model), session);
  if (!args.report.empty()) write_text(args.report, explain_page(model, placement));
  if (!args.json) call.console.print(placement_text(placement));
  Json checks = Json::array();
  Outcome outcome = Outcome::done;
  for (const auto& [provider, least] : required) {
    const double share = placement.share_of(provider);
    const bool held = share > 0 && share >= least - 1e-9;
    checks.push_back(
        {{"provider", provider}, {"required", least}, {"share", share}, {"held", held}});
    if (held) continue;
    outcome = Outcome::check_failed;
    call.console.log(LogLevel::warning,
                     fmt::format("{} of the time ran on `{}`, and {} is required", percent(share),
                                 provider, percent(least)));
  }
  if (args.json) {
    call.console.print_json(document_about(model, document(placement), Json{{"required", checks}}));
  }
  return outcome;
}

}  // namespace

void add_explain(const Flags& program, Arguments& args) {
  const WithFlags required(explain_command);
  const Flags command =
      add_model_command(program, args, {"explain", "Show where each node ran, and why", required});
  add_real_inputs_flag(command, args);
  add_report_flag(command, args);
  command.list("--require-provider", "NAME[:SHARE]", *required,
               "Exit with status 3 if less of the time ran there (default: 95%)");
  add_session_flags(command, args);
  add_any_task_flags(command, args);
}

}  // namespace ortune::cli
