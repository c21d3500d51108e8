#include "models/model_files.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/channel.h"
#include "base/files.h"
#include "base/strings.h"
#include "base/text_decoder.h"
#include "graph/not_a_model.h"

namespace ortune {

std::optional<std::string> ModelFiles::read(const std::string& file) const {
  const auto decoded = [&](std::string content) {
    return file.ends_with(".json") ? decode_text(std::move(content)) : content;
  };
  if (const auto found = memory.find(file); found != memory.end()) return decoded(found->second);
  if (!is_contained_path(file)) return std::nullopt;
  for (const fs::path& folder : folders) {
    if (is_file(folder / file)) return decoded(read_file(folder / file));
  }
  return std::nullopt;
}

bool ModelFiles::has(const std::string& file) const {
  const auto holds = [&](const fs::path& folder) { return is_file(folder / file); };
  return memory.contains(file) || (is_contained_path(file) && std::ranges::any_of(folders, holds));
}

std::optional<std::string> ModelFiles::read_checked(const std::string& file) const {
  auto content = read(file);
  if (!content) return content;
  if (auto failed = failed_download(cannot_read(file), *content)) throw Error(std::move(*failed));
  return content;
}

std::string ModelFiles::cannot_read(const std::string& file) const {
  return fmt::format("cannot read `{}` of `{}`", file, name);
}

std::optional<ModelFiles> ModelFiles::source_files(bool needed) const try {
  const SourceModel found = source.resolved(needed);
  if (found.folder.empty()) return std::nullopt;
  return ModelFiles{.name = "hf:" + found.name, .folders = {found.folder}};
} catch (const Error& error) {
  if (needed || error.code() == ErrorCode::cancelled) throw;
  return std::nullopt;
}

Json to_message(const Model& model) {
  const ModelFiles& files = ModelAccess::files(model);
  SourceModel source;
  Json source_failure;
  try {
    source = files.source.resolved(false);
  } catch (const Error& error) {
    source_failure = to_message(error);
  }
  Json memory = Json::object();
  for (const auto& [name, content] : files.memory) memory[name] = to_message(content);
  return {{"name", files.name},
          {"graph", files.graph},
          {"modules", files.modules},
          {"folders", files.folders},
          {"digest", files.cached.key.empty() ? model.digest() : ""},
          {"source_name", source.name},
          {"source_folder", source.folder},
          {"source_failure", source_failure},
          {"graph_bytes", to_message(text_of(files.graph_bytes))},
          {"memory", memory},
          {"head", nullable(ModelAccess::head(model))}};
}

Model model_from(const Json& message) {
  const auto graph = bytes_of(bytes_from(message.at("graph_bytes")));
  ModelFiles files{.name = message.at("name"),
                   .graph = message.at("graph").get<std::string>(),
                   .modules = message.at("modules"),
                   .folders = message.at("folders").get<std::vector<fs::path>>(),
                   .source = {.name = message.at("source_name"),
                              .folder = message.at("source_folder").get<std::string>()},
                   .graph_bytes = {graph.begin(), graph.end()},
                   .digest = message.at("digest"),
                   .brief = true};
  if (const Json& failure = message.at("source_failure"); !failure.is_null()) {
    files.source.find = [failure](bool) -> SourceModel { throw error_from(failure); };
  }
  for (const auto& [name, content] : message.at("memory").items()) {
    files.memory[name] = bytes_from(content);
  }
  return ModelAccess::with_head(ModelAccess::load(std::move(files)),
                                optional_member<Head>(message, "head"));
}

}  // namespace ortune
