#include "models/hub_snapshot.h"

#include <fmt/format.h>

#include <utility>

#include "base/files.h"
#include "models/layout.h"
#include "ortune/error.h"
#include "store/file_hashes.h"
#include "store/store.h"

namespace ortune {
namespace {

constexpr const char* kFormatNote = "format";

}  // namespace

HubSnapshot::HubSnapshot(const Context& context, HubClient& client, HubId id)
    : context_(context),
      client_(client),
      id_{.repository = std::move(id.repository), .revision = std::move(id.revision)},
      home_(store_root(context) / "models" / id_.repository),
      hub_cache_(context, id_.repository) {
  if (load_from_store()) return;
  try {
    listing_ = client_.list(id_);
    folder_ = path_of("files");
    origin_ = Origin::hub;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::network || !load_from_hub_cache()) throw;
    context.log(client.offline() ? LogLevel::debug : LogLevel::warning,
                fmt::format("using `{}` from the Hugging Face cache, as the Hub is unreachable",
                            id_.name()));
  }
}

fs::path HubSnapshot::path_of(const std::string& name) const {
  return home_ / listing_.commit / name;
}

bool HubSnapshot::is_from_older_release() const {
  return origin_ == Origin::store && note(kFormatNote).empty();
}

bool HubSnapshot::may_exist_uncached(const std::string& file) const {
  return is_partial() && !listing_.files.contains(file) &&
         !hub_cache_.rules_out(listing_.commit, file);
}

std::string HubSnapshot::note(const std::string& name) const {
  return is_file(path_of(name)) ? read_file(path_of(name)) : "";
}

void HubSnapshot::save_note(const std::string& name, const std::string& text) const {
  try_or_log(context_, [&] {
    make_folder(path_of(name).parent_path());
    write_file(path_of(name), text);
  });
}

std::string HubSnapshot::fetch(const std::string& file) {
  const HubFile& entry = listing_.files.at(file);
  const fs::path path = folder_ / file;
  // The Hub's hashes are slow to compute. Once a file has matched, its fast hash is saved instead.
  const std::string checked = "checked/" + url_escape(entry.hash);
  if (is_file(path)) {
    std::string hash = hash_files({path}, Memos(context_));
    if (entry.hash.empty() || hash == note(checked)) return hash;
    if (client_.matches(entry, path)) {
      save_note(checked, hash);
      return hash;
    }
    replace_damaged(file);
  } else {
    client_.download(id_, listing_, file, path, hub_cache_.copies(listing_, file));
  }
  std::string hash = hash_files({path});
  save_note(checked, hash);
  return hash;
}

void HubSnapshot::replace_damaged(const std::string& file) {
  const fs::path path = folder_ / file;
  const std::string message = fmt::format("`{}` of `{}` is damaged", file, id_.name());
  const auto beyond_repair = [&](const std::string& why) {
    return Error(ErrorCode::integrity, message,
                 fmt::format("`{}` does not have the Hub's hash, and {}", path.string(), why),
                 "run once online, with a store that can be written, to fetch it again");
  };
  if (is_partial()) throw beyond_repair("the Hub is unreachable or offline mode is on");
  try {
    client_.download(id_, listing_, file, path, hub_cache_.copies(listing_, file));
  } catch (const Error& error) {
    if (error.code() == ErrorCode::cancelled) throw;
    throw beyond_repair(client_.offline() ? "offline mode is on"
                                          : "it cannot be fetched again: " + error.cause());
  }
  context_.log(
      LogLevel::warning,
      fmt::format("`{}` of `{}` was damaged, and has been fetched again", file, id_.name()));
}

void HubSnapshot::fetch_if_listed(const fs::path& file) {
  const std::string name = file.lexically_normal().generic_string();
  if (listing_.files.contains(name)) fetch(name);
}

void HubSnapshot::fetch_newer_file(const fs::path& file) try {
  fetch_if_listed(file);
} catch (const Error& error) {
  if (error.code() != ErrorCode::network || !is_from_older_release()) throw;
}

void HubSnapshot::fetch_sentence_files(const fs::path& folder) {
  for (const char* file : kSentenceFiles) fetch_if_listed(folder / file);
  for (const std::string& file : module_files(folder_ / folder)) fetch_if_listed(folder / file);
  for (const std::string& file : older_sentence_files(folder_ / folder)) {
    fetch_if_listed(folder / file);
  }
}

std::string HubSnapshot::read(const std::string& file, std::uint64_t offset, std::uint64_t length) {
  return client_.read(id_, listing_, file, offset, length);
}

bool HubSnapshot::load_from_store() {
  listing_.commit = pinned_commit(id_.revision, home_ / "refs" / url_escape(id_.revision));
  if (listing_.commit.empty()) return false;
  // Even if the listing is lost, the pin holds.
  id_.revision = listing_.commit;
  if (!is_file(path_of("listing.json"))) return false;
  try {
    listing_ = parse_json(read_file(path_of("listing.json")));
  } catch (const Json::exception&) {
    return false;
  }
  folder_ = path_of("files");
  return true;
}

bool HubSnapshot::load_from_hub_cache() {
  auto cached = hub_cache_.list(id_.revision);
  if (!cached) return false;
  listing_ = std::move(*cached);
  folder_ = hub_cache_.folder(listing_.commit);
  origin_ = Origin::hub_cache;
  return true;
}

void HubSnapshot::pin() const {
  if (origin_ != Origin::hub) return;
  make_folder(folder_);
  write_file(path_of(kFormatNote), "2");
  write_file(path_of("listing.json"), dump_json(listing_));
  if (is_commit(id_.revision)) return;
  make_folder(home_ / "refs");
  write_file(home_ / "refs" / url_escape(id_.revision), listing_.commit);
}

}  // namespace ortune
