#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/worker_client.h"
#include "models/hub_id.h"
#include "ortune/context.h"
#include "store/requests.h"

namespace ortune {

struct HubFile {
  std::uint64_t size = 0;
  std::string hash;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(HubFile, size, hash)

/// A repository at one commit.
struct HubListing {
  std::string commit;
  std::string base_model;  ///< From the model card, if it names exactly one.
  std::map<std::string, HubFile> files;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(HubListing, commit, base_model, files)

/// A client for the Hub's HTTP API. It starts a worker on the first request. A repository that is
/// missing or not accessible to this user gives Error (`not_found`).
class HubClient {
 public:
  /// If `online` is false, it makes no requests, even if the context allows them.
  explicit HubClient(Context context, bool online = true);

  /// Whether requests to the Hub are forbidden.
  [[nodiscard]] bool offline() const;

  HubListing list(const HubId& id);
  void download(const HubId& id, const HubListing& listing, const std::string& file,
                const std::filesystem::path& destination, std::vector<std::string> copies);
  /// Up to `length` bytes of a file.
  std::string read(const HubId& id, const HubListing& listing, const std::string& file,
                   std::uint64_t offset, std::uint64_t length);
  /// Whether the file at `path` has this size and hash. Makes no request.
  bool matches(const HubFile& file, const std::filesystem::path& path);

 private:
  Json call(std::string_view operation, Json request, const std::string& subject);
  TextResponse fetch_text(TextRequest request, const std::string& subject);
  Json get(const HubId& id, std::string& url);
  [[nodiscard]] std::string url_of(const HubId& id, const HubListing& listing,
                                   const std::string& file) const;
  void check(int status, const std::string& subject, std::string_view refusal = {}) const;
  WorkerClient& worker();

  Context context_;
  bool online_;
  std::string endpoint_;
  std::optional<WorkerClient> worker_;
};

}  // namespace ortune
