#pragma once

// What the C functions share: their handles, the guard against exceptions, and conversions.

#include <algorithm>
#include <cstring>
#include <span>
#include <string>
#include <vector>

#include "interop/documents.h"
#include "interop/options.h"
#include "ortune/ortune.h"

// NOLINTBEGIN(readability-identifier-naming)
struct ortune_result {
  explicit ortune_result(std::string document) : json(std::move(document)) {}
  explicit ortune_result(ortune::Tensors outputs, std::string document = {});

  std::string json;
  ortune::Tensors owned;
  std::vector<std::vector<ortune_text>> strings;
  std::vector<ortune_tensor> tensors;
};

struct ortune_context {
  ortune::Context value;
};
struct ortune_model {
  ortune::Context context;
  ortune::Model value;
};
// NOLINTEND(readability-identifier-naming)

namespace ortune::capi {

/// Makes the exception being handled this thread's last error.
ortune_status record_failure() noexcept;

template <class Work>
ortune_status guarded(Work work) noexcept try {
  work();
  return ORTUNE_OK;
} catch (...) {
  return record_failure();
}

[[noreturn]] void reject_null(const char* name);

template <class T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) reject_null(name);
  return *pointer;
}

template <class T>
std::span<T> items_of(T* first, std::size_t count, const char* name) {
  if (first == nullptr && count > 0) reject_null(name);
  return {first, count};
}

/// Sets `*output` to a new handle from what `make` returns, or to null.
template <class Handle, class Make>
ortune_status produce(Handle** output, Make make) noexcept {
  return guarded([&] {
    required(output, "the output") = nullptr;
    *output = new Handle(make());  // NOLINT(bugprone-unhandled-exception-at-new): it is guarded.
  });
}

/// Throws for a `size` that was never set, and for members of a newer release that are in use.
void check_version(const void* given, std::size_t size, std::size_t known);

/// A struct of any release as this one's: members that it lacks are zero.
template <class Struct>
Struct current(const Struct* given) {
  Struct own{};
  if (given == nullptr) return own;
  check_version(given, given->size, sizeof own);
  std::memcpy(&own, given, std::min(given->size, sizeof own));
  return own;
}

inline std::string_view text_or_empty(const char* text) { return text == nullptr ? "" : text; }
/// A size that is too large for an option stays too large.
inline std::int64_t integer_of(std::size_t size) {
  return static_cast<std::int64_t>(std::min<std::uint64_t>(size, INT64_MAX));
}
std::string string_of(ortune_text text);
std::vector<std::string> strings_of(const ortune_text* texts, std::size_t count);
Tensors tensors_of(const ortune_tensor* tensors, std::size_t count);
inline OptionValues more_options(const char* more) {
  return OptionValues::parse(text_or_empty(more));
}
OptionValues options_of(const ortune_load_options* given);

}  // namespace ortune::capi
