#include "store/fetch/checksum.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>

#include <memory>
#include <vector>

#include "base/files.h"
#include "base/platform/file.h"
#include "ortune/error.h"

namespace ortune {
namespace {

std::string digest(const EVP_MD* algorithm, std::string_view prefix, const fs::path& path) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> state(EVP_MD_CTX_new(),
                                                                      EVP_MD_CTX_free);
  if (!state || EVP_DigestInit_ex(state.get(), algorithm, nullptr) != 1) {
    throw Error(ErrorCode::internal, "cannot compute a hash", "OpenSSL refused the algorithm",
                "check the system's OpenSSL configuration");
  }
  const auto update = [&](std::string_view bytes) {
    EVP_DigestUpdate(state.get(), bytes.data(), bytes.size());
  };
  update(prefix);
  if (!path.empty()) for_each_chunk(path, update);
  std::vector<unsigned char> hash(static_cast<std::size_t>(EVP_MD_size(algorithm)));
  EVP_DigestFinal_ex(state.get(), hash.data(), nullptr);
  return fmt::format("{:02x}", fmt::join(hash, ""));
}

}  // namespace

std::string sha256_of(const fs::path& path) { return digest(EVP_sha256(), {}, path); }

std::string sha256_of_text(std::string_view text) { return digest(EVP_sha256(), text, {}); }

std::string git_blob_hash_of(const fs::path& path) {
  const std::string header = fmt::format("blob {}", platform::File::open(path).size()) + '\0';
  return digest(EVP_sha1(), header, path);
}

}  // namespace ortune
