#pragma once

#include <string>
#include <string_view>

namespace ortune {

/// A codec library, from the system or from beside ortune's own. It is loaded on first use instead
/// of linked, so programs that read no media start without it, and packages need not include it.
class SystemLibrary {
 public:
  /// Loads `libNAME.so.MAJOR`. Throws Error (`runtime`), which names the packages that have it.
  SystemLibrary(std::string_view name, int major, std::string_view debian,
                std::string_view homebrew, std::string_view needed_by = "this file's format");

  [[nodiscard]] bool has(const char* function) const;
  /// Throws if the library lacks it.
  [[nodiscard]] void* find(const char* function) const;

 private:
  std::string file_;
  std::string hint_;
};

}  // namespace ortune

/// Declares a member that points to `function` in `library`, with the type that its header gives.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define ORTUNE_IMPORT(library, function) \
  decltype(&::function) function = reinterpret_cast<decltype(&::function)>(library.find(#function))
// NOLINTEND(bugprone-macro-parentheses)
