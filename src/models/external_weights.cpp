#include "models/external_weights.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/files.h"
#include "base/platform/file.h"
#include "base/strings.h"
#include "graph/not_a_model.h"

namespace ortune {
namespace {

fs::path real_path(const fs::path& path) {
  std::error_code ignored;
  return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
}

bool lies_in(const fs::path& folder, const fs::path& file) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

/// The Hugging Face cache, git-annex, DVC and Nix keep files by their hash, and link to them.
bool is_in_a_download_store(const fs::path& file) {
  const std::string path = file.generic_string();
  return (file.parent_path().filename() == "blobs" && contains(path, "/models--")) ||
         contains(path, "/.git/annex/objects/") || contains(path, "/.dvc/cache/") ||
         path.starts_with("/nix/store/");
}

/// Rejects links that leave the model's folder. A downloaded model could use one to read any file.
void check_link(const ModelFiles& files, const std::string& file) {
  const fs::path folder = fs::absolute(files.graph).parent_path();
  const fs::path target = real_path(folder / file);
  if (lies_in(real_path(folder), target) || lies_in(real_path(files.graph).parent_path(), target) ||
      is_in_a_download_store(target)) {
    return;
  }
  throw Error(
      ErrorCode::invalid_model, fmt::format("cannot use the weights of `{}`", files.name),
      fmt::format("`{}` is a link to `{}`, outside the model's folder", file, target.string()),
      "if those are its weights, copy them beside the graph, or move the graph to them");
}

}  // namespace

std::uint64_t checked_weights_size(const ModelFiles& files, const std::string& file,
                                   std::uint64_t needed) {
  const auto incomplete = [&](std::string cause) {
    return Error(ErrorCode::invalid_model,
                 fmt::format("the weights of `{}` are incomplete", files.name), std::move(cause),
                 files.graph.empty() ? "pass that file's content to Model::from_bytes()"
                                     : "put the whole file beside the graph, under that name");
  };
  const auto size_of = [&](std::string_view content) {
    if (content.size() >= needed) return content.size();
    throw failed_download(files.cannot_read(file), content)
        .value_or(incomplete(
            fmt::format("`{}` has {} bytes, and {} are needed", file, content.size(), needed)));
  };
  const fs::path path = files.graph.parent_path() / file;
  if (files.graph.empty() ? !files.memory.contains(file) : !is_file(path)) {
    throw incomplete(fmt::format("`{}` is missing", file));
  }
  if (files.graph.empty()) return size_of(files.memory.at(file));
  check_link(files, file);
  return size_of(platform::MappedFile(path).content());
}

}  // namespace ortune
