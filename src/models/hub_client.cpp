#include "models/hub_client.h"

#include <fmt/format.h>

#include <utility>

#include "base/files.h"
#include "ortune/error.h"

namespace ortune {
namespace {

std::string base_model_of(const Json& repository) {
  const Json& declared = member(member(repository, "cardData"), "base_model");
  const Json& single = declared.is_array() && declared.size() == 1 ? declared[0] : declared;
  return single.is_string() ? single.get<std::string>() : "";
}

void add_files(const Json& page, HubListing& listing) {
  for (const Json& entry : page) {
    if (entry.at("type") != "file") continue;
    const std::string path = entry.at("path");
    // For a file in LFS, the top-level hash is that of its pointer.
    const Json& content = member(entry, "lfs").is_object() ? entry.at("lfs") : entry;
    const HubFile file{.size = content.at("size"), .hash = content.at("oid")};
    if (!is_contained_path(path)) reject_json(fmt::format("`{}` is not a safe file name", path));
    listing.files[path] = file;
  }
}

}  // namespace

HubClient::HubClient(Context context, bool online)
    : context_(std::move(context)), online_(online), endpoint_(context_.options().hub.endpoint) {
  while (endpoint_.ends_with('/')) endpoint_.pop_back();
}

bool HubClient::offline() const {
  return !online_ || context_.options().offline || context_.options().hub.offline;
}

HubListing HubClient::list(const HubId& id) {
  try {
    const std::string api = fmt::format("{}/api/models/{}", endpoint_, id.repository);
    std::string url = fmt::format("{}/revision/{}", api, url_escape(id.revision));
    const Json repository = get(id, url);
    HubListing listing{.commit = repository.at("sha"), .base_model = base_model_of(repository)};
    if (!is_commit(listing.commit)) reject_json("it names no commit");
    url = fmt::format("{}/tree/{}?recursive=true&expand=false", api, listing.commit);
    while (!url.empty()) add_files(get(id, url), listing);
    return listing;
  } catch (const Json::exception& error) {
    throw Error(ErrorCode::network, fmt::format("cannot list `{}`", id.name()),
                fmt::format("the server's answer is not the Hub's: {}", explain(error)),
                "check HF_ENDPOINT, and whether a proxy or a login page is in the way");
  }
}

void HubClient::download(const HubId& id, const HubListing& listing, const std::string& file,
                         const fs::path& destination, std::vector<std::string> copies) {
  const HubFile& entry = listing.files.at(file);
  const std::string subject = fmt::format("`{}` of `{}`", file, id.name());
  // The Hub hides the hashes of a gated repository from those without access.
  if (!is_hex(entry.hash, 40) && !is_hex(entry.hash, 64)) check(403, subject);
  const FileRequest request{.url = url_of(id, listing, file),
                            .token = context_.options().hub.token,
                            .destination = destination.string(),
                            .label = fmt::format("{}/{}", id.repository, file),
                            .size = entry.size,
                            .hash = entry.hash,
                            .copies = std::move(copies)};
  check(call(kFetchFile, request, subject), subject);
}

std::string HubClient::read(const HubId& id, const HubListing& listing, const std::string& file,
                            std::uint64_t offset, std::uint64_t length) {
  const TextRequest request{.url = url_of(id, listing, file), .offset = offset, .length = length};
  return fetch_text(request, fmt::format("`{}` of `{}`", file, id.name())).body;
}

TextResponse HubClient::fetch_text(TextRequest request, const std::string& subject) {
  request.token = context_.options().hub.token;
  TextResponse response = call(kFetchText, request, subject);
  check(response.status, subject, response.refusal);
  return response;
}

bool HubClient::matches(const HubFile& file, const fs::path& path) {
  return worker().call(
      kCheckFile, FileRequest{.destination = path.string(), .size = file.size, .hash = file.hash});
}

std::string HubClient::url_of(const HubId& id, const HubListing& listing,
                              const std::string& file) const {
  return fmt::format("{}/{}/resolve/{}/{}", endpoint_, id.repository, listing.commit,
                     url_escape(file, "/"));
}

WorkerClient& HubClient::worker() { return worker_ ? *worker_ : worker_.emplace(context_); }

Json HubClient::call(std::string_view operation, Json request, const std::string& subject) {
  if (offline()) {
    throw Error(ErrorCode::network, fmt::format("cannot fetch {}", subject),
                "it is not on this machine, and offline mode is on",
                "run once without `--offline`, ORTUNE_OFFLINE and HF_HUB_OFFLINE");
  }
  return worker().call(operation, std::move(request));
}

/// Replaces `url` with that of the next page, or clears it.
Json HubClient::get(const HubId& id, std::string& url) {
  const TextRequest request{.url = url};
  const TextResponse response = fetch_text(request, fmt::format("`{}`", id.name()));
  // A mirror may link to the Hub itself. Stay on the endpoint, so the token goes to no other host.
  const std::size_t path = response.next.find("/api/models/");
  url = path == std::string::npos ? "" : endpoint_ + response.next.substr(path);
  if (url == request.url) reject_json("a page links to itself as the next page");
  return parse_json(response.body);
}

void HubClient::check(int status, const std::string& subject, std::string_view refusal) const {
  if (status == 200) return;
  const std::string message = fmt::format("cannot fetch {}", subject);
  const std::string cause = fmt::format("the Hub answered HTTP {}", status);
  if (refusal == "GatedRepo") {
    throw Error(ErrorCode::not_found, message, cause + ": it is gated",
                "accept its terms on the Hub, and set HF_TOKEN to a token of that account");
  }
  if (status == 404) {
    throw Error(ErrorCode::not_found, message, cause + ": no such repository, revision or file",
                "check the spelling of the name and the revision");
  }
  if (status == 401 || status == 403) {
    throw Error(ErrorCode::not_found, message,
                cause + ": it does not exist, or is private or gated",
                context_.options().hub.token.empty()
                    ? "check the name; for a private or gated model, set HF_TOKEN"
                    : "check the name, and that HF_TOKEN is valid and has been granted access");
  }
  throw Error(ErrorCode::network, message, cause, "check HF_ENDPOINT and the proxy settings");
}

}  // namespace ortune
