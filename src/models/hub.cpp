#include "models/hub.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/files.h"
#include "base/hash.h"
#include "base/platform/file.h"
#include "graph/read.h"
#include "models/hub_snapshot.h"
#include "models/layout.h"
#include "ortune/error.h"

namespace ortune {
namespace {

void fetch_if_listed(HubSnapshot& snapshot, const fs::path& file) {
  const std::string name = file.lexically_normal().generic_string();
  if (snapshot.listing().files.contains(name)) snapshot.fetch(name);
}

void fetch_sentence_files(HubSnapshot& snapshot, const fs::path& folder) {
  for (const char* file : kSentenceFiles) fetch_if_listed(snapshot, folder / file);
  for (const auto& [file, entry] : snapshot.listing().files) {
    for (const char* end :
         {"_Pooling/config.json", "_Dense/config.json", "_Dense/model.safetensors"}) {
      if (file.ends_with(end)) snapshot.fetch(file);
    }
  }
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
    wanted = speech_encoder(listed, [&] {
      fetch_if_listed(snapshot, "config.json");
      return ModelFiles{.folders = {snapshot.folder()}}.read("config.json").value_or("");
    });
  }
  if (!snapshot.is_partial()) return choose_graph(id.name(), id.repository, listed, wanted);
  // The only graph in a cache need not be the one that the whole repository would give.
  const std::string file = wanted.empty() ? "model.onnx" : wanted;
  try {
    return choose_graph(id.name(), id.repository, listed, file);
  } catch (const Error&) {
    throw Error(
        ErrorCode::network, fmt::format("cannot fetch `{}`", id.name()),
        fmt::format("the Hub is out of reach or ruled out, and the Hugging Face cache lacks `{}`",
                    file),
        "run once online, or name a graph that is cached with `--file`");
  }
}

/// The repository that the export names as its origin; empty if there is none.
std::string source_of(const ModelFiles& files, const HubId& id, const HubListing& listing) {
  std::string name;
  try {
    const Json config = parse_json(files.read("config.json").value_or("{}"));
    name = optional_member<std::string>(config, "_name_or_path").value_or("");
  } catch (const Json::exception&) {
    name.clear();  // Whoever needs config.json reports it.
  }
  if (!is_repository_id(name) || name == id.repository) name = listing.base_model;
  return is_repository_id(name) && name != id.repository ? name : "";
}

SourceModel fetch_source(const Context& context, HubClient& client, const std::string& name,
                         const HubSnapshot& exported) {
  SourceModel source{.name = name};
  // A refusal is remembered, so that later loads need no network, until the token changes.
  const std::string token = Hasher().add(context.options().hub.token).hex().substr(0, 6);
  const fs::path refusal = exported.note("source-refused-" + token);
  if (is_file(refusal)) {
    source.problem = read_file(refusal);
    return source;
  }
  try {
    HubSnapshot snapshot(context, client, {.repository = name});
    fetch_sentence_files(snapshot, "");
    fetch_if_listed(snapshot, "tokenizer_config.json");
    snapshot.pin();
    source.folder = snapshot.folder();
  } catch (const Error& error) {
    // A passing fault must not lead to other vectors than the next run would give.
    const bool offline = client.offline() || exported.is_partial();
    const bool refused = error.code() == ErrorCode::not_found;
    const bool ruled_out = offline && error.code() == ErrorCode::network;
    if (!refused && !ruled_out) throw;
    source.problem = error.cause();
    if (refused) {
      make_folder(refusal.parent_path());
      write_file(refusal, source.problem);
    }
  }
  return source;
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
  snapshot.fetch(graph.generic_string());
  const GraphSummary summary = read_graph(files.name, platform::MappedFile(files.graph).content());
  for (const std::string& file : summary.info.external_files) {
    fetch_if_listed(snapshot, graph.parent_path() / file);
  }
  for (const fs::path& folder : side_folders("", graph)) {
    for (const char* file : kModelFiles) fetch_if_listed(snapshot, folder / file);
    fetch_sentence_files(snapshot, folder);
  }
  const bool takes_speech = is_whisper(files.read("config.json").value_or(""));
  if (takes_speech) {
    for (const fs::path& folder : side_folders("", graph)) {
      fetch_if_listed(snapshot, folder / kGenerationFile);
    }
  }
  snapshot.pin();

  const bool takes_text = std::ranges::any_of(
      files.folders, [](const fs::path& folder) { return is_file(folder / "tokenizer.json"); });
  if (takes_text && !takes_speech && !files.read("modules.json")) {
    if (const std::string source = source_of(files, id, snapshot.listing()); !source.empty()) {
      files.source = fetch_source(context, client, source, snapshot);
    }
  }
  return files;
}

}  // namespace ortune
