#include "base/hash.h"

#define XXH_STATIC_LINKING_ONLY
#include <fmt/format.h>
#include <xxhash.h>
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>  // The same hashes, in the processor's widest instructions.
#endif

#include "base/files.h"

namespace ortune {

struct Hasher::State {
  void update(std::string_view bytes) { XXH3_128bits_update(&xxh, bytes.data(), bytes.size()); }
  void end_part(std::size_t length) { update(fmt::format("{:020}", length)); }

  XXH3_state_t xxh;
};

Hasher::Hasher() : state_(std::make_shared<State>()) { XXH3_128bits_reset(&state_->xxh); }

Hasher& Hasher::add(std::string_view part) {
  state_->update(part);
  state_->end_part(part.size());
  return *this;
}

Hasher& Hasher::add_file(const std::filesystem::path& path) {
  std::size_t length = 0;
  for_each_chunk(path, [&](std::string_view chunk) {
    state_->update(chunk);
    length += chunk.size();
  });
  state_->end_part(length);
  return *this;
}

std::string Hasher::hex() const {
  const XXH128_hash_t hash = XXH3_128bits_digest(&state_->xxh);
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace ortune
