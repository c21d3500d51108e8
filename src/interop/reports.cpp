#include <fmt/format.h>

#include "base/names.h"
#include "interop/json.h"

namespace ortune::interop {
namespace {

Json finding_document(const Finding& finding) {
  return Object().ORTUNE_ADD(finding, problem, remedy);
}

Json diagnosis_document(const ProviderReport& provider) {
  const auto describe = [](const Dependency& each) {
    return Object()
        .add("name", each.name)
        .or_null("path", each.path.string())
        .or_null("place", each.place)
        .or_null("other_version", each.other_version.string());
  };
  return Object()
      .ORTUNE_ADD(provider, name, status)
      .ORTUNE_OR_NULL(provider, runtime, plugin, reason, remedy)
      .add("libraries", list_of(provider.libraries, describe))
      .add("model_findings", list_of(provider.model_findings, finding_document));
}

Json group_document(const NodeGroup& group) {
  return Object()
      .ORTUNE_ADD(group, op, provider, nodes, seconds, share, bytes)
      .ORTUNE_OR_NULL(group, reason, remedy);
}

Json fusion_document(const FusionReport& report) {
  const auto describe = [](const FusionMiss& miss) {
    return Object().ORTUNE_ADD(miss, reason, values);
  };
  return Object()
      .ORTUNE_ADD(report, rewrite, module, pattern, applied, matched)
      .add("missed", list_of(report.missed, describe));
}

Json gain_document(const Gain& gain) { return Object().ORTUNE_ADD(gain, source, ratio); }

Json row_document(const BenchRow& row) {
  Json latency;
  for (const int percent : {50, 90, 95, 99}) {
    latency[fmt::format("p{}", percent)] = row.latency(percent);
  }
  return Object()
      .ORTUNE_ADD(row, name, batch, inputs, runtime, providers, settings)
      .or_null("rewrites", row.rewrites)
      .add("cold_load_seconds", row.cold_load)
      .add("cached_load_seconds", row.cached_load)
      .add("first_run_seconds", row.first_run)
      .add("calls", row.calls)
      .add("latency_seconds", latency)
      .ORTUNE_ADD(row, items_per_second, cpu_seconds, peak_bytes)
      .add("step_seconds", row.steps)
      .add("speedup", row.speedup)
      .add("difference", row.speedup ? Json(to_string(row.difference)) : Json())
      .add("noisy", row.noisy);
}

Json values_document(const std::vector<ValueInfo>& values) {
  Json list = Json::array();
  for (const ValueInfo& value : values) {
    Json shape = value.shape ? Json::array() : Json();
    for (const auto& [size, name] : value.shape.value_or(std::vector<Dimension>())) {
      shape.push_back(size ? Json(*size) : or_null(name));
    }
    list.push_back(Object()
                       .add("name", value.name)
                       .add("kind", name_at(value.kind, {"tensor", "sequence", "map", "other"}))
                       .add("type", value.type)
                       .add("shape", shape)
                       .ORTUNE_ADD(value, optional, has_default)
                       .or_null("onnx_type", value.onnx_type));
  }
  return list;
}

Json metadata_document(const Metadata& metadata) {
  return Object().ORTUNE_ADD(metadata, producer_name, domain, version, description, graph_name,
                             graph_description, properties);
}

}  // namespace

Json document(const DoctorReport& report) {
  return Object()
      .add("hardware", Json::parse(report.hardware.to_json()))
      .add("runtimes", report.runtimes)
      .or_null("recommended", report.recommended)
      .add("reasons", report.reasons)
      .add("providers", list_of(report.providers, diagnosis_document))
      .add("findings", list_of(report.findings, finding_document))
      .ORTUNE_ADD(report, searched, installed);
}

Json document(const Placement& placement) {
  const auto describe = [](const ProviderShare& each) {
    return Object().ORTUNE_ADD(each, provider, nodes, compiled_from, partitions, seconds, share);
  };
  return Object(document(placement.configuration))
      .ORTUNE_ADD(placement, inputs, seconds)
      .add("placement", list_of(placement.providers, describe))
      .add("unattributed_seconds", placement.unattributed_seconds)
      .add("operators", list_of(placement.operators, group_document))
      .add("copies", list_of(placement.copies, group_document))
      .add("left_on_cpu", list_of(placement.left_on_cpu, group_document))
      .add("shape_arithmetic", list_of(placement.shape_arithmetic, group_document))
      .add("compute_plan", placement.compute_plan)
      .add("fusion", list_of(placement.fusion, fusion_document))
      .add("notes", placement.notes);
}

Json document(const BenchReport& report) {
  return Object()
      .add("task", report.task)
      .add("machine", document(Plan{.machine = report.machine}).at("machine"))
      .add("rows", list_of(report.rows, row_document))
      .add("notes", report.notes);
}

Json document(const TuneReport& report) {
  Json trials = Json::array();
  for (const Trial& trial : report.trials) {
    trials.push_back(Object()
                         .ORTUNE_ADD(trial, name, verdict)
                         .or_null("detail", trial.detail)
                         .ORTUNE_ADD(trial, items_per_second, speedup, relative_error, quality)
                         .add("held_out", trial.evidence.inputs)
                         .add("bounds", trial.evidence.bounds)
                         .or_null("rewrites", trial.rewrites)
                         .ORTUNE_ADD(trial, rounds, runtime, providers, settings)
                         .ORTUNE_ADD(trial, over_careful, careful, lossy, module_providers));
  }
  return Object()
      .add("plan", report.plan)
      .add("stricter_plans", report.stricter)
      .or_null("saved_to", report.saved_to.string())
      .ORTUNE_ADD(report, items, baseline)
      .add("trials", trials)
      .add("fusion", list_of(report.fusion, fusion_document))
      .add("notes", report.notes)
      .or_null("worth_installing", report.worth_installing)
      .ORTUNE_ADD(report, seconds, compile_seconds, interrupted)
      .add("over_careful", report.plan.over_careful)
      .add("gains", list_of(report.gains, gain_document))
      .add("gains_of_care", list_of(report.gains_of_care, gain_document))
      .ORTUNE_OR_NULL(report, careful, inputs, fingerprint, changed_results)
      .ORTUNE_ADD(report, unused, budget_seconds, needed_seconds);
}

Json inspection(const Model& model) {
  const GraphInfo& info = model.info();
  Json weights = Json::object();
  for (const auto& [type, count] : info.weights) weights[std::string(to_string(type))] = count;
  return Object()
      .add("model", model)
      .add("modules", model.modules())
      .ORTUNE_ADD(info, bytes, precision, ir_version)
      .or_null("producer", info.producer)
      .add("opsets", info.opsets)
      .add("inputs", values_document(info.inputs))
      .add("outputs", values_document(info.outputs))
      .add("operators", info.operators)
      .add("weights", weights)
      .add("external_files", info.external_files)
      .add("metadata", metadata_document(info.metadata));
}

Json document(const InstallReport& report) {
  return Object()
      .add("runtimes", report.installed)
      .add("reasons", report.reasons)
      .or_null("lock_file", report.lock_file.string());
}

Json document(const Bundled& bundle) {
  return Object().ORTUNE_ADD(bundle, path, modules, plans, runtimes, bytes);
}

}  // namespace ortune::interop
