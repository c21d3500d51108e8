#include "store/memos.h"

#include "base/files.h"
#include "base/hash.h"
#include "ortune/error.h"
#include "store/cache_slot.h"

namespace ortune {
namespace {

/// The checksum at the start of a memo's file.
std::string seal_of(const std::string& key, std::string_view content) {
  return Hasher().add(key).add(content).hex();
}

}  // namespace

Memos::Memos(const Context& context) {
  if (!context.options().home.empty() && context.options().cache_limit > 0) {
    folder_ = checks_folder(context);
  }
}

std::optional<Memo> Memos::find(const std::string& key) const try {
  if (folder_.empty() || !is_file(folder_ / key)) return std::nullopt;
  // Read instead of mapped, so the content cannot change after it is checked.
  const auto file = std::make_shared<const std::string>(read_file(folder_ / key));
  const std::string_view seal = std::string_view(*file).substr(0, key.size());
  const std::string_view content = std::string_view(*file).substr(seal.size());
  if (seal != seal_of(key, content)) return std::nullopt;
  return Memo{content, file};
} catch (const Error&) {
  return std::nullopt;
}

void Memos::keep(const std::string& key, std::string_view content) const try {
  if (folder_.empty()) return;
  make_folder(folder_);
  write_file(folder_ / key, seal_of(key, content).append(content));
} catch (const Error&) {
  return;  // The store may be read-only or full.
}

void Memos::forget(const std::string& key) const {
  if (!folder_.empty()) discard(folder_ / key);
}

}  // namespace ortune
