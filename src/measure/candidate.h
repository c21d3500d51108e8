#pragma once

#include <string>
#include <vector>

#include "ortune/session_options.h"
#include "providers/choice.h"

namespace ortune {

/// One way to run a model.
struct Candidate {
  [[nodiscard]] ProviderChoice provider() const { return ProviderChoice::parse(providers.at(0)); }
  [[nodiscard]] bool is_on_cpu() const { return is_cpu_only(parse_providers(providers)); }

  std::string runtime;  ///< Its id, as a plan records it.
  std::string library;  ///< The path of that runtime's library.
  std::vector<std::string> providers{"cpu"};
  std::vector<Rewrite> rewrites;
  Settings settings;
  /// Its rewrites have won, so the rewritten graph is worth keeping in the cache.
  bool keep_graph = false;

  friend bool operator==(const Candidate&, const Candidate&) = default;
};

}  // namespace ortune
