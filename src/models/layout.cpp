#include "models/layout.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/files.h"
#include "base/platform/file.h"
#include "base/strings.h"
#include "ortune/error.h"

namespace ortune {
namespace {

/// Graphs down to two folders deep, so that a mistaken `/` is not searched to its end.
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

[[noreturn]] void throw_missing(std::string_view source) {
  const bool like_hub_id = std::ranges::count(source, '/') == 1 && !source.starts_with('.') &&
                           !source.starts_with('/') && !source.ends_with(".onnx");
  throw Error(ErrorCode::not_found, fmt::format("cannot find the model `{}`", source),
              "there is no such file or folder",
              like_hub_id ? fmt::format("for a model on the Hub, write `hf:{}`", source)
                          : "pass an .onnx file, a folder that has one, or `hf:owner/name`");
}

}  // namespace

std::string choose_graph(std::string_view name, std::string_view origin,
                         const std::vector<std::string>& files, std::string_view wanted) {
  std::vector<std::string> graphs = files;
  std::erase_if(graphs, [](const std::string& file) { return !file.ends_with(".onnx"); });
  if (graphs.empty()) {
    const std::string folder = shell_quote(fs::path(origin).filename().string() + "-onnx");
    throw Error(ErrorCode::not_found, fmt::format("`{}` has no ONNX file", name),
                "none of its files ends in .onnx",
                fmt::format("export it, then pass the new folder as the model:\n"
                            "  pip install 'optimum[onnx]'\n"
                            "  optimum-cli export onnx --model {} {}",
                            shell_quote(origin), folder));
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
                "pick one with `--file`");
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
    const bool named = is_contained_path(options.file) && is_file(path / options.file);
    const std::string graph =
        named ? options.file
              : choose_graph(source, fs::canonical(path).string(), list_graphs(path), options.file);
    return {
        .name = std::string(source), .graph = path / graph, .folders = side_folders(path, graph)};
  }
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
