#pragma once

// The rows that SessionOptions and TuneOptions have in common.

#include "plan/option_tables.h"
#include "schema/table.h"

namespace ortune {

/// `plan` names a file, or is `none` to do without the saved plan.
template <class Options>
struct PlanCodec {
  using Value = std::string;
  static void describe(OptionField& field) { field.kind = OptionKind::path; }
  static OptionValue get(const Options& options) {
    if (options.plan_file == "none") return Value("./none");
    if (!options.plan_file.empty()) return options.plan_file.string();
    return options.use_saved_plan ? OptionValue() : Value("none");
  }
  static void set(Options& options, const Value& value) {
    options.plan_file = value == "none" ? "" : value;
    if (value == "none") options.use_saved_plan = false;
  }
};

template <class Options>
OptionRows loading_rows(const Options& o) {
  using namespace mark;
  return joined({
      option(o.runtime, {.name = "runtime",
                         .help = "FLAVOUR@VERSION, or the path of a library",
                         .marks = kToml,
                         .kind = OptionKind::path,
                         .placeholder = "RUNTIME"}),
      option(o.providers, {.name = "providers",
                           .help = "An execution provider; several share the graph, in order",
                           .marks = kToml,
                           .kind = OptionKind::providers,
                           .flag = "--provider",
                           .toml_key = "provider"}),
      option<PlanCodec<Options>>(o, {.name = "plan",
                                     .help = "Use this plan instead of the saved one, or none",
                                     .marks = kToml,
                                     .placeholder = "FILE|none"}),
      unnamed(o.plan_file),
      option(o.use_saved_plan, {"use_saved_plan", "Look for a plan in the store", kInternal}),
      option(o.cache, {"cache", "Keep compiled and optimised graphs in the store", kToml}),
      rows_of(o.ranges),
      rows_of(o.overrides),
  });
}

}  // namespace ortune
