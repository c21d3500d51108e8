#pragma once

// Results as JSON, the same for the command line, C and Python.

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>

#include "ortune/bench.h"
#include "ortune/bundle.h"
#include "ortune/chunks.h"
#include "ortune/classifier.h"
#include "ortune/doctor.h"
#include "ortune/embedder.h"
#include "ortune/model.h"
#include "ortune/reranker.h"
#include "ortune/runtime_store.h"
#include "ortune/session.h"
#include "ortune/session_options.h"
#include "ortune/transcriber.h"
#include "ortune/tune.h"
#include "pipeline/row.h"

namespace ortune::interop {

using Json = nlohmann::ordered_json;

Json document(const Error& error);
Json document(const Model& model);
Json document(const Settings& settings);
Json document(const Plan& plan);
Json document(const Configuration& configuration);
Json document(const std::optional<Ratio>& ratio);
Json document(const RuntimeBuild& build);
Json document(const RuntimeInfo& runtime);
Json document(const Installation& installation);
Json document(const Segment& segment);
Json document(const Transcript& transcript);
Json document(const Prediction& prediction);
Json document(const Ranked& ranked);
Json document(const Detection& object);
Json document(const Chunk& chunk);
/// Null for a graph's outputs, which fronts pass on as tensors.
Json document(const Result& result);
Json document(const FileProblem& problem);

Json document(const InstallReport& report);
Json document(const TuneReport& report);
Json document(const BenchReport& report);
Json document(const DoctorReport& report);
Json document(const Placement& placement);
Json document(const Bundled& bundle);
/// All that a model's graph declares.
Json inspection(const Model& model);

/// The exception being handled, in the form that users see.
Error current_error();

const char* unit_name(Progress::Unit unit);

/// Bytes that are not UTF-8, which a model's names may hold, are replaced.
std::string serialised(const Json& json);

/// The serialised document(), for callers that do not include the JSON library.
std::string json_text(const Result& result);

/// A float32 with the few digits that identify it, where widening it would print seventeen.
double shortest(float value);

}  // namespace ortune::interop
