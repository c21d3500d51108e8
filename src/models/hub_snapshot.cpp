#include "models/hub_snapshot.h"

#include <fmt/format.h>

#include <utility>

#include "base/files.h"
#include "base/strings.h"
#include "ortune/error.h"
#include "store/store.h"

namespace ortune {
namespace {

fs::path hub_cache_folder(const Context& context, std::string repository) {
  const fs::path& cache = context.options().hub.cache;
  if (cache.empty()) return {};
  return fs::absolute(cache) / ("models--" + repository.replace(repository.find('/'), 1, "--"));
}

/// The commit that `revision` is, or that the file `ref` holds; empty if unknown.
std::string pinned_commit(const std::string& revision, const fs::path& ref) {
  if (is_commit(revision)) return revision;
  const std::string commit = is_file(ref) ? std::string(trim(read_file(ref))) : "";
  return is_commit(commit) ? commit : "";
}

}  // namespace

HubSnapshot::HubSnapshot(const Context& context, HubClient& client, HubId id)
    : client_(client),
      id_(std::move(id)),
      home_(store_root(context) / "models" / id_.repository),
      hub_cache_(hub_cache_folder(context, id_.repository)) {
  if (load_from_store()) return;
  try {
    load_from_hub();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::network || !load_from_hub_cache()) throw;
    context.log(client.offline() ? LogLevel::debug : LogLevel::warning,
                fmt::format("using `{}` from the Hugging Face cache, as the Hub is out of reach",
                            id_.name()));
  }
}

fs::path HubSnapshot::note(const std::string& name) const { return home_ / listing_.commit / name; }

void HubSnapshot::fetch(const std::string& file) {
  const HubFile& entry = listing_.files.at(file);
  std::error_code missing;
  if (fs::file_size(folder_ / file, missing) == entry.size && !missing) return;
  std::vector<std::string> copies;
  if (!hub_cache_.empty()) {
    copies = {(hub_cache_ / "blobs" / entry.hash).string(),
              (hub_cache_ / "snapshots" / listing_.commit / file).string()};
  }
  client_.download(id_, listing_, file, folder_ / file, std::move(copies));
}

bool HubSnapshot::load_from_store() {
  listing_.commit = pinned_commit(id_.revision, home_ / "refs" / url_escape(id_.revision));
  if (listing_.commit.empty()) return false;
  // Even if the listing is lost, the pin holds.
  id_.revision = listing_.commit;
  if (!is_file(note("listing.json"))) return false;
  try {
    listing_ = parse_json(read_file(note("listing.json")));
  } catch (const Json::exception&) {
    return false;
  }
  folder_ = note("files");
  return true;
}

bool HubSnapshot::load_from_hub_cache() {
  if (hub_cache_.empty()) return false;
  listing_ = {.commit = pinned_commit(id_.revision, hub_cache_ / "refs" / id_.revision)};
  folder_ = hub_cache_ / "snapshots" / listing_.commit;
  if (listing_.commit.empty() || !is_folder(folder_)) return false;
  for (const auto& entry : fs::recursive_directory_iterator(folder_)) {
    if (!is_file(entry.path())) continue;
    const std::string file = entry.path().lexically_relative(folder_).generic_string();
    listing_.files[file] = {.size = entry.file_size()};
  }
  origin_ = Origin::hub_cache;
  return true;
}

void HubSnapshot::load_from_hub() {
  listing_ = client_.list(id_);
  folder_ = note("files");
  origin_ = Origin::hub;
}

void HubSnapshot::pin() const {
  if (origin_ != Origin::hub) return;
  make_folder(folder_);
  write_file(note("listing.json"), Json(listing_).dump());
  if (is_commit(id_.revision)) return;
  make_folder(home_ / "refs");
  write_file(home_ / "refs" / url_escape(id_.revision), listing_.commit);
}

}  // namespace ortune
