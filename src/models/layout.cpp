#include "models/layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "base/files.h"
#include "base/named.h"
#include "base/platform/file.h"
#include "base/strings.h"
#include "base/suggest.h"
#include "ortune/error.h"

namespace ortune {
namespace {

[[noreturn]] void throw_missing(std::string_view source) {
  const bool like_hub_id = std::ranges::count(source, '/') == 1 && !source.starts_with('.') &&
                           !source.starts_with('/') && !source.ends_with(".onnx");
  throw Error(ErrorCode::not_found, fmt::format("cannot find the model `{}`", source),
              "there is no such file or folder",
              like_hub_id ? fmt::format("for a model on the Hub, write `hf:{}`", source)
                          : "pass an .onnx file, a folder that has one, or `hf:owner/name`");
}

}  // namespace

std::vector<std::string> module_files(const fs::path& folder) {
  std::vector<std::string> names;
  try {
    const auto modules = ModelFiles{.folders = {folder}}.read("modules.json");
    if (!modules) return {"1_Pooling/config.json"};
    for (const Json& module : parse_json(*modules)) {
      const std::string path = module.value("path", "");
      if (!is_contained_path(path)) continue;
      names.push_back(path + "/config.json");
      if (const std::string type = module.value("type", "");
          type.ends_with("Dense") || type.ends_with("LayerNorm")) {
        names.push_back(path + "/model.safetensors");
      }
    }
  } catch (const Json::exception&) {
    names.clear();  // The code that needs modules.json reports the error.
  }
  return names;
}

std::vector<std::string> older_sentence_files(const fs::path& folder) {
  std::vector<std::string> configs = module_files(folder);
  configs.emplace_back("config.json");
  std::vector<std::string> names;
  for (const std::string& config : configs) {
    const fs::path module = fs::path(config).parent_path();
    for (const char* family : kSentenceFamilies) {
      const fs::path name = module / fmt::format("sentence_{}_config.json", family);
      if (name != "sentence_bert_config.json") names.push_back(name.generic_string());
    }
  }
  return names;
}

std::vector<std::string> side_files_in(const fs::path& folder) {
  std::vector<std::string> names = module_files(folder);
  std::ranges::move(older_sentence_files(folder), std::back_inserter(names));
  names.insert(names.end(), {kGenerationFile, "ortune.toml", "tokens.txt"});
  // A text model has these in tokenizer.json.
  if (!is_file(folder / "tokenizer.json")) names.insert(names.end(), {"vocab.txt", "vocab.json"});
  names.insert(names.end(), kModelFiles.begin(), kModelFiles.end());
  names.insert(names.end(), kSentenceFiles.begin(), kSentenceFiles.end());
  std::erase_if(names, [&](const std::string& name) { return !is_file(folder / name); });
  return names;
}

bool is_notice(std::string_view file) {
  const std::string name = ascii_lower(file);
  return !contains(name, "/") && (name.starts_with("licen") || name.starts_with("notice") ||
                                  name.starts_with("copying") || name == "readme.md");
}

std::vector<std::string> list_graphs(const fs::path& root) {
  std::vector<std::string> files;
  std::error_code error;
  fs::recursive_directory_iterator entry(root, fs::directory_options::skip_permission_denied,
                                         error);
  for (; !error && entry != fs::end(entry); entry.increment(error)) {
    const bool hidden = entry->path().filename().string().starts_with('.');
    if (hidden || entry.depth() >= 2) entry.disable_recursion_pending();
    if (!hidden && entry->path().extension() == ".onnx" && is_file(entry->path())) {
      files.push_back(entry->path().lexically_relative(root).generic_string());
    }
  }
  if (error) platform::throw_file_error("read", root, error);
  std::ranges::sort(files);
  return files;
}

std::string Model::module_name(std::string_view graph) {
  constexpr std::string_view kFiller = "_model";
  if (graph.starts_with("onnx/")) graph.remove_prefix(5);
  if (graph.ends_with(".onnx")) graph.remove_suffix(5);
  // Pipelines keep each module in a folder of its own.
  if (graph.ends_with("/model")) graph.remove_suffix(6);
  std::string name(graph);
  const std::size_t at = name.rfind(kFiller);
  const std::size_t end = at + kFiller.size();
  return at != std::string::npos && at > 0 && (end == name.size() || name[end] == '_')
             ? name.erase(at, kFiller.size())
             : name;
}

std::vector<std::string> module_names(const std::vector<std::string>& files) {
  std::vector<std::string> names;
  for (const std::string& file : files) {
    if (file.ends_with(".onnx") && std::ranges::count(names, Model::module_name(file)) == 0) {
      names.push_back(Model::module_name(file));
    }
  }
  return names;
}

std::string wanted_graph(std::string_view name, const std::vector<std::string>& files,
                         const ModelOptions& options) {
  if (options.module.empty()) return options.file;
  if (!options.file.empty()) {
    throw Error(ErrorCode::invalid_argument, "`--module` and `--file` both pick a graph",
                "only one can be used", "leave out one of them");
  }
  if (std::ranges::count(files, options.module + ".onnx") > 0) return options.module + ".onnx";
  for (const std::string& file : files) {
    if (file.ends_with(".onnx") && Model::module_name(file) == Model::module_name(options.module)) {
      return file;
    }
  }
  const std::vector<std::string> modules = module_names(files);
  throw Error(ErrorCode::not_found, fmt::format("`{}` has no module `{}`", name, options.module),
              fmt::format("it has {}", quoted_list(modules)), suggest(options.module, modules));
}

bool is_whisper(std::string_view config) try {
  return member(parse_json(config), "model_type") == "whisper";
} catch (const Json::exception&) {
  return false;
}

std::vector<const char*> token_lists_for(const GraphInfo& graph) {
  const auto takes = [&](const char* name) { return find_named(graph.inputs, name) != nullptr; };
  if (takes("input_values") && find_named(graph.outputs, "logits") != nullptr) {
    return {"vocab.json"};
  }
  if (takes("audio_signal") || takes("targets") || takes("encoder_outputs")) {
    return {"tokens.txt", "vocab.txt"};
  }
  return {};
}

std::string leading_graph(const std::vector<std::string>& files,
                          const std::function<std::string()>& config) {
  const std::vector<std::string> modules = module_names(files);
  const auto has = [&](const char* module) { return std::ranges::count(modules, module) > 0; };
  if (has("vision") && has("text") && !has("model")) {
    return wanted_graph("", files, {.module = "vision"});
  }
  std::string best;
  for (const std::string& file : files) {
    // The one in full precision has no suffix.
    if (file.ends_with(".onnx") && Model::module_name(file).starts_with("encoder") &&
        (best.empty() || file.size() < best.size())) {
      best = file;
    }
  }
  const bool has_joiner = std::ranges::any_of(modules, [](const std::string& name) {
    return name.starts_with("joiner") || name.starts_with("decoder_joint");
  });
  return !best.empty() && (has_joiner || is_whisper(config())) ? best : "";
}

std::string choose_graph(std::string_view name, std::string_view origin,
                         const std::vector<std::string>& files, std::string_view wanted) {
  std::vector<std::string> graphs = files;
  std::erase_if(graphs, [](const std::string& file) { return !file.ends_with(".onnx"); });
  if (graphs.empty()) {
    throw Error(ErrorCode::not_found, fmt::format("`{}` has no ONNX file", name),
                "none of its files ends in .onnx",
                fmt::format("convert it, then pass the new folder as the model:\n"
                            "  ortune convert {} -o {}",
                            shell_quote(name.substr(0, name.find("+hf:"))),
                            shell_quote(fs::path(origin).filename().string() + "-onnx")));
  }
  if (wanted.empty() && graphs.size() == 1) return graphs[0];

  const std::string file =
      wanted.empty() ? "model.onnx" : fs::path(wanted).lexically_normal().generic_string();
  for (const std::string& candidate : {file, "onnx/" + file}) {
    if (std::ranges::count(graphs, candidate) > 0) return candidate;
  }
  const std::string choices = fmt::format("it has {}", quoted_list(graphs));
  if (wanted.empty()) {
    throw Error(ErrorCode::invalid_argument, fmt::format("`{}` has several graphs", name), choices,
                "pick one with `--module` or `--file`");
  }
  throw Error(ErrorCode::not_found, fmt::format("`{}` has no graph `{}`", name, wanted), choices,
              "pass one of those to `--file`");
}

std::vector<fs::path> side_folders(const fs::path& root, const fs::path& graph) {
  std::vector<fs::path> folders;
  for (fs::path folder = graph.parent_path(); !folder.empty(); folder = folder.parent_path()) {
    folders.push_back(root / folder);
  }
  folders.push_back(root);
  return folders;
}

ModelFiles find_local_model(std::string_view source, const ModelOptions& options) {
  std::error_code error;
  const fs::file_status status = fs::status(source, error);
  if (status.type() == fs::file_type::not_found) throw_missing(source);
  if (error) platform::throw_file_error("read", source, error);
  // Links stay unresolved: in a Hugging Face cache they lead away from the side files.
  const fs::path path = fs::absolute(source);

  if (fs::is_directory(status)) {
    const std::vector<std::string> graphs = list_graphs(path);
    std::string wanted = wanted_graph(source, graphs, options);
    if (wanted.empty()) {
      wanted = leading_graph(
          graphs, [&] { return ModelFiles{.folders = {path}}.read("config.json").value_or(""); });
    }
    const bool named = is_contained_path(wanted) && is_file(path / wanted);
    const std::string graph =
        named ? wanted : choose_graph(source, fs::canonical(path).string(), graphs, wanted);
    return {.name = std::string(source),
            .graph = path / graph,
            .module = Model::module_name(graph),
            .modules = module_names(graphs),
            .folders = side_folders(path, graph)};
  }
  wanted_graph(source, {path.filename().string()}, options);  // A file is its own only module.
  if (!options.file.empty()) {
    throw Error(ErrorCode::invalid_argument, "`--file` picks a graph out of a folder or repository",
                fmt::format("`{}` is a file already", source), "leave out `--file`");
  }
  if (!fs::is_regular_file(status)) {
    throw Error(ErrorCode::invalid_model, fmt::format("cannot use `{}` as a model", source),
                "it is a pipe or a device", "save the model to a file first");
  }
  ModelFiles files{.name = std::string(source), .graph = path, .folders = {path.parent_path()}};
  if (const fs::path folder = fs::canonical(path.parent_path()); folder.filename() == "onnx") {
    files.folders.push_back(folder.parent_path());
  }
  return files;
}

}  // namespace ortune
