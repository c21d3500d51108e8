#include "interop/documents.h"

namespace ortune::interop {
namespace {

Json finding_document(const Finding& finding) {
  return {{"problem", finding.problem}, {"remedy", finding.remedy}};
}

Json diagnosis_document(const ProviderReport& provider) {
  const auto describe = [](const Dependency& each) {
    return Json{{"name", each.name},
                {"path", or_null(each.path.string())},
                {"place", or_null(each.place)},
                {"other_version", or_null(each.other_version.string())}};
  };
  return {{"name", provider.name},
          {"status", to_string(provider.status)},
          {"runtime", or_null(provider.runtime)},
          {"plugin", or_null(provider.plugin)},
          {"reason", or_null(provider.reason)},
          {"remedy", or_null(provider.remedy)},
          {"libraries", list_of(provider.libraries, describe)},
          {"model_findings", list_of(provider.model_findings, finding_document)}};
}

Json group_document(const NodeGroup& group) {
  return {{"op", group.op},
          {"provider", group.provider},
          {"nodes", group.nodes},
          {"seconds", group.seconds},
          {"share", group.share},
          {"reason", or_null(group.reason)},
          {"remedy", or_null(group.remedy)}};
}

Json row_document(const BenchRow& row) {
  Json latency;
  for (const int percent : {50, 90, 95, 99}) {
    latency[fmt::format("p{}", percent)] = row.latency(percent);
  }
  return {{"name", row.name},
          {"batch", row.batch},
          {"inputs", row.inputs},
          {"runtime", row.runtime},
          {"providers", row.providers},
          {"settings", document(row.settings)},
          {"rewrites", or_null(row.rewrites)},
          {"cold_load_seconds", row.cold_load},
          {"cached_load_seconds", row.cached_load},
          {"first_run_seconds", row.first_run},
          {"calls", row.calls},
          {"latency_seconds", latency},
          {"items_per_second", document(row.items_per_second)},
          {"cpu_seconds", row.cpu_seconds},
          {"peak_bytes", row.peak_bytes},
          {"step_seconds", row.steps},
          {"speedup", document(row.speedup)},
          {"difference", row.speedup ? Json(to_string(row.difference)) : Json()},
          {"noisy", row.noisy}};
}

std::string_view kind_name(ValueInfo::Kind kind) {
  switch (kind) {
    case ValueInfo::Kind::tensor: return "tensor";
    case ValueInfo::Kind::sequence: return "sequence";
    case ValueInfo::Kind::map: return "map";
    case ValueInfo::Kind::other: break;
  }
  return "other";
}

Json values_document(const std::vector<ValueInfo>& values) {
  Json list = Json::array();
  for (const ValueInfo& value : values) {
    Json shape = value.shape ? Json::array() : Json();
    for (const auto& [size, name] : value.shape.value_or(std::vector<Dimension>())) {
      shape.push_back(size ? Json(*size) : or_null(name));
    }
    list.push_back({{"name", value.name},
                    {"kind", kind_name(value.kind)},
                    {"type", to_string(value.type)},
                    {"shape", shape},
                    {"optional", value.optional},
                    {"has_default", value.has_default},
                    {"onnx_type", or_null(value.onnx_type)}});
  }
  return list;
}

Json metadata_document(const Metadata& metadata) {
  return {
      {"producer_name", metadata.producer_name}, {"domain", metadata.domain},
      {"version", or_null(metadata.version)},    {"description", metadata.description},
      {"graph_name", metadata.graph_name},       {"graph_description", metadata.graph_description},
      {"properties", metadata.properties}};
}

}  // namespace

Json document(const DoctorReport& report) {
  return {{"hardware", Json::parse(report.hardware.to_json())},
          {"runtimes", documents(report.runtimes)},
          {"recommended", or_null(report.recommended)},
          {"reasons", report.reasons},
          {"providers", list_of(report.providers, diagnosis_document)},
          {"findings", list_of(report.findings, finding_document)},
          {"searched", list_of(report.searched, [](const auto& path) { return path.string(); })},
          {"installed", documents(report.installed)}};
}

Json document(const Placement& placement) {
  const auto describe = [](const ProviderShare& each) {
    return Json{{"provider", each.provider},
                {"nodes", each.nodes},
                {"compiled_from", or_null(each.compiled_from)},
                {"partitions", each.partitions},
                {"seconds", each.seconds},
                {"share", each.share}};
  };
  Json members = document(placement.configuration);
  members.update({{"inputs", placement.inputs},
                  {"seconds", placement.seconds},
                  {"placement", list_of(placement.providers, describe)},
                  {"unattributed_seconds", placement.unattributed_seconds},
                  {"operators", list_of(placement.operators, group_document)},
                  {"copies", list_of(placement.copies, group_document)},
                  {"left_on_cpu", list_of(placement.left_on_cpu, group_document)},
                  {"shape_arithmetic", list_of(placement.shape_arithmetic, group_document)},
                  {"compute_plan", placement.compute_plan},
                  {"notes", placement.notes}});
  return members;
}

Json document(const BenchReport& report) {
  return {{"task", report.task},
          {"machine", document(Plan{.machine = report.machine}).at("machine")},
          {"rows", list_of(report.rows, row_document)},
          {"notes", report.notes}};
}

Json document(const TuneReport& report) {
  Json trials = Json::array();
  for (const Trial& trial : report.trials) {
    trials.push_back({{"name", trial.name},
                      {"verdict", to_string(trial.verdict)},
                      {"detail", or_null(trial.detail)},
                      {"items_per_second", or_null(trial.items_per_second)},
                      {"speedup", document(trial.speedup)},
                      {"relative_error", or_null(trial.relative_error)},
                      {"quality", trial.quality},
                      {"held_out", trial.evidence.inputs},
                      {"bounds", trial.evidence.bounds},
                      {"rewrites", or_null(trial.rewrites)},
                      {"rounds", trial.rounds},
                      {"runtime", trial.runtime},
                      {"providers", trial.providers},
                      {"settings", document(trial.settings)}});
  }
  return {
      {"plan", document(report.plan)},
      {"stricter_plans", list_of(report.stricter, [](const Plan& each) { return document(each); })},
      {"saved_to", or_null(report.saved_to.string())},
      {"items", report.items},
      {"baseline", report.baseline},
      {"trials", trials},
      {"notes", report.notes},
      {"worth_installing", or_null(report.worth_installing)},
      {"seconds", report.seconds},
      {"compile_seconds", report.compile_seconds},
      {"interrupted", report.interrupted}};
}

Json inspection(const Model& model) {
  const GraphInfo& info = model.info();
  Json weights = Json::object();
  for (const auto& [type, count] : info.weights) weights[std::string(to_string(type))] = count;
  return {{"model", document(model)},
          {"modules", model.modules()},
          {"bytes", info.bytes},
          {"precision", info.precision},
          {"ir_version", info.ir_version},
          {"producer", or_null(info.producer)},
          {"opsets", info.opsets},
          {"inputs", values_document(info.inputs)},
          {"outputs", values_document(info.outputs)},
          {"operators", info.operators},
          {"weights", weights},
          {"external_files", info.external_files},
          {"metadata", metadata_document(info.metadata)}};
}

Json document(const InstallReport& report) {
  return {{"runtimes", documents(report.installed)},
          {"reasons", report.reasons},
          {"lock_file", or_null(report.lock_file.string())}};
}

Json document(const Bundled& bundle) {
  return {{"path", bundle.path.string()},
          {"modules", bundle.modules},
          {"plans", documents(bundle.plans)},
          {"runtimes", documents(bundle.runtimes)},
          {"bytes", bundle.bytes}};
}

}  // namespace ortune::interop
