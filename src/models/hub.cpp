#include "models/hub.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "base/files.h"
#include "base/platform/file.h"
#include "graph/read.h"
#include "models/hub_snapshot.h"
#include "models/hub_source.h"
#include "models/layout.h"
#include "ortune/error.h"

namespace ortune {
namespace {

[[noreturn]] void throw_uncached(const HubId& id, const std::string& file, const char* hint) {
  throw Error(ErrorCode::network, fmt::format("cannot fetch `{}`", id.name()), not_cached(file),
              hint);
}

std::vector<std::string> files_in(const HubSnapshot& snapshot) {
  std::vector<std::string> listed;
  for (const auto& [file, entry] : snapshot.listing().files) listed.push_back(file);
  return listed;
}

std::string choose_hub_graph(const HubId& id, HubSnapshot& snapshot, const ModelOptions& options) {
  const std::vector<std::string> listed = files_in(snapshot);
  std::string wanted = wanted_graph(id.name(), listed, options);
  if (wanted.empty()) {
    wanted = leading_graph(listed, [&] {
      snapshot.fetch_if_listed("config.json");
      return ModelFiles{.folders = {snapshot.folder()}}.read("config.json").value_or("");
    });
  }
  if (!snapshot.is_partial()) return choose_graph(id.name(), id.repository, listed, wanted);
  // The only cached graph may not be the one that the full repository would select.
  const std::string file = wanted.empty() ? "model.onnx" : wanted;
  try {
    return choose_graph(id.name(), id.repository, listed, file);
  } catch (const Error&) {
    throw_uncached(id, file, "run once online, or name a graph that is cached with `--file`");
  }
}

/// These files affect transcripts, for example by fixing the language, so none may be skipped.
void fetch_speech_files(const HubId& id, HubSnapshot& snapshot, const fs::path& graph) {
  for (const fs::path& folder : side_folders("", graph)) {
    snapshot.fetch_if_listed(folder / kGenerationFile);
  }
  for (const char* file : {kGenerationFile, "preprocessor_config.json"}) {
    if (snapshot.may_exist_uncached(file)) throw_uncached(id, file, "run once online");
  }
}

}  // namespace

std::vector<std::string> list_hub_files(const Context& context, const HubId& id) {
  HubClient client(context);
  return files_in(HubSnapshot(context, client, id));
}

void fetch_notices(const Context& context, const HubId& id) try {
  HubClient client(context);
  HubSnapshot snapshot(context, client, id);
  for (const std::string& file : files_in(snapshot)) {
    if (is_notice(file)) snapshot.fetch(file);
  }
} catch (const Error& error) {
  if (error.code() != ErrorCode::network) throw;
  context.log(LogLevel::warning,
              fmt::format("the licence of `{}` was not fetched: {}", id.name(), error.cause()));
}

ModelFiles find_hub_model(const Context& context, const HubId& id, const ModelOptions& options) {
  HubClient client(context);
  HubSnapshot snapshot(context, client, id);
  const fs::path graph = choose_hub_graph(id, snapshot, options);

  ModelFiles files{.name = id.name(),
                   .commit = snapshot.listing().commit,
                   .graph = snapshot.folder() / graph,
                   .module = Model::module_name(graph.generic_string()),
                   .modules = module_names(files_in(snapshot)),
                   .folders = side_folders(snapshot.folder(), graph)};
  const std::string hash = snapshot.fetch(graph.generic_string());
  const GraphSummary summary = read_graph(files.name, platform::MappedFile(files.graph).content());
  if (summary.info.external_files.empty()) files.digest = hash;
  for (const std::string& file : summary.info.external_files) {
    snapshot.fetch_if_listed(graph.parent_path() / file);
  }
  for (const fs::path& folder : side_folders("", graph)) {
    const std::span all(kModelFiles);
    for (const char* file : all.first(kBasicFiles)) snapshot.fetch_if_listed(folder / file);
    for (const char* file : all.subspan(kBasicFiles)) snapshot.fetch_newer_file(folder / file);
    snapshot.fetch_sentence_files(folder);
    for (const char* file : token_lists_for(summary.info)) snapshot.fetch_if_listed(folder / file);
  }
  // config.json holds the labels and the activation function for scores, so it may not be skipped.
  if (snapshot.may_exist_uncached("config.json") && !files.read("config.json") &&
      (files.read("preprocessor_config.json") || files.read("tokenizer.json"))) {
    throw_uncached(id, "config.json", "run once online");
  }
  const bool takes_speech = is_whisper(files.read("config.json").value_or(""));
  if (takes_speech) fetch_speech_files(id, snapshot, graph);
  snapshot.pin();

  const bool takes_text = std::ranges::any_of(
      files.folders, [](const fs::path& folder) { return is_file(folder / "tokenizer.json"); });
  if (takes_text && !takes_speech && token_lists_for(summary.info).empty()) {
    files.source = source_of(context, client, id, snapshot, files);
  }
  return files;
}

}  // namespace ortune
