#include "ort/api.h"

#include <string>

#include "base/strings.h"
#include "ortune/error.h"
#include "ortune/memory.h"

namespace ortune::ort {
namespace {

template <class Function>
void bind(Function*& entry, const void* const* table, int slot, bool present) {
  // An older library's table is shorter, and what lies past its end is not null.
  if (present) entry = reinterpret_cast<Function*>(const_cast<void*>(table[slot]));
}

/// ONNX Runtime has no error code for this, so match the messages of C++, its arena and devices.
bool is_lack_of_memory(std::string_view message) {
  return contains_any(message,
                      {"bad_alloc", "bad allocation", "Failed to allocate", "out of memory",
                       "ALLOC_FAILED", "is smaller than requested bytes"});
}

}  // namespace

Api::Api(const ApiBase& base, int version) {
  const void* const* table = base.get_api(static_cast<std::uint32_t>(version));
  if (table == nullptr) {
    throw Error(ErrorCode::runtime, "cannot use this ONNX Runtime library",
                "it does not offer the API of its own version", "use an official build");
  }
#define ORTUNE_ORT_ENTRY(name, slot, since, ...) bind(name, table, slot, version >= (since));
#include "ort/api_table.inc"
#undef ORTUNE_ORT_ENTRY
}

void Api::check(OrtStatus* status) const {
  if (status == nullptr) return;
  const bool bad_argument = GetErrorCode(status) == ORT_INVALID_ARGUMENT;
  const std::string message(tidy_message(GetErrorMessage(status)));
  ReleaseStatus(status);
  if (is_lack_of_memory(message)) throw out_of_memory(message);
  throw Error(bad_argument ? ErrorCode::invalid_input : ErrorCode::runtime,
              "ONNX Runtime reported a failure", message, "run with `--verbose` for its log");
}

std::string_view tidy_message(std::string_view message) {
  // "/src/file.cc:12 Class::Function(arguments) const [with T = float] What went wrong"
  const std::string_view position = message.substr(0, message.find(' '));
  if (!position.starts_with('/') || position.find(':') == std::string_view::npos) {
    return trim(message);
  }
  int depth = 0;
  for (std::size_t i = position.size(); i < message.size(); ++i) {
    if (message[i] == '(') ++depth;
    if (message[i] != ')' || --depth > 0) continue;
    std::string_view rest = trim(message.substr(i + 1));
    if (rest.starts_with("const ")) rest.remove_prefix(6);
    if (rest.starts_with("[with ")) rest.remove_prefix(rest.find(']') + 1);
    return trim(rest);
  }
  return trim(message);
}

}  // namespace ortune::ort
