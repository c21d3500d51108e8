#include "models/hub_cache.h"

#include "base/files.h"
#include "base/strings.h"

namespace ortune {
namespace {

std::string cached_hash(const fs::path& file, const Json& listed) {
  std::error_code no_link;
  for (const Json& hash : {member(listed, "lfs_sha256"), member(listed, "blob_id"),
                           Json(fs::read_symlink(file, no_link).filename().string())}) {
    std::string text = hash.is_string() ? hash.get<std::string>() : "";
    if (is_hex(text, 40) || is_hex(text, 64)) return text;
  }
  return {};
}

}  // namespace

std::string pinned_commit(const std::string& revision, const fs::path& ref) {
  if (is_commit(revision)) return revision;
  const std::string commit = is_file(ref) ? std::string(trim(read_file(ref))) : "";
  return is_commit(commit) ? commit : "";
}

std::string not_cached(const std::string& file) {
  return "the Hub is unreachable or offline mode is on, and the Hugging Face cache lacks `" + file +
         "`";
}

HubCache::HubCache(const Context& context, std::string repository) {
  const fs::path& cache = context.options().hub.cache;
  if (cache.empty()) return;
  root_ = fs::absolute(cache) / ("models--" + repository.replace(repository.find('/'), 1, "--"));
}

std::optional<HubListing> HubCache::list(const std::string& revision) const {
  if (root_.empty()) return std::nullopt;
  HubListing listing{.commit = pinned_commit(revision, root_ / "refs" / revision)};
  const fs::path files = folder(listing.commit);
  if (listing.commit.empty() || !is_folder(files)) return std::nullopt;
  const Json listed = tree(listing.commit);
  for (const fs::path& path : list_files_below(files)) {
    const std::string file = path.lexically_relative(files).generic_string();
    listing.files[file] = {fs::file_size(path), cached_hash(path, member(listed, file))};
  }
  return listing;
}

fs::path HubCache::folder(const std::string& commit) const { return root_ / "snapshots" / commit; }

std::vector<std::string> HubCache::copies(const HubListing& listing,
                                          const std::string& file) const {
  if (root_.empty()) return {};
  return {(root_ / "blobs" / listing.files.at(file).hash).string(),
          (folder(listing.commit) / file).string()};
}

bool HubCache::rules_out(const std::string& commit, const std::string& file) const {
  if (is_file(root_ / ".no_exist" / commit / file)) return true;
  const Json listed = tree(commit);
  return listed.is_object() && !listed.contains(file);
}

Json HubCache::tree(const std::string& commit) const try {
  const fs::path file = root_ / "trees" / (commit + ".json");
  const Json noted = is_file(file) ? parse_json(read_file(file)) : Json();
  return member(noted, "format_version") == 1 ? member(noted, "files") : Json();
} catch (const Json::exception&) {
  return {};
}

}  // namespace ortune
