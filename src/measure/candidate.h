#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "ortune/session_options.h"
#include "providers/choice.h"

namespace ortune {

/// One way to run a model.
struct Candidate {
  /// The first provider of the module with this role; by default, of the main graph.
  [[nodiscard]] ProviderChoice provider(const std::string& role = {}) const {
    const auto own = module_providers.find(role);
    return ProviderChoice::parse((own == module_providers.end() ? providers : own->second).at(0));
  }
  [[nodiscard]] bool is_on_cpu() const {
    const auto on_cpu = [](const auto& list) { return is_cpu_only(parse_providers(list)); };
    return on_cpu(providers) &&
           std::ranges::all_of(module_providers, on_cpu, &ModuleProviders::value_type::second);
  }
  [[nodiscard]] bool uses_accelerator() const {
    return provider().is_accelerator() ||
           std::ranges::any_of(module_providers, [this](const auto& each) {
             return provider(each.first).is_accelerator();
           });
  }

  std::string runtime;  ///< Its id, as a plan records it.
  std::string library;  ///< The path of that runtime's library.
  std::vector<std::string> providers{"cpu"};
  std::vector<Rewrite> rewrites;
  Settings settings;
  /// Its rewrites have won, so the rewritten graph is worth keeping in the cache.
  bool keep_graph = false;
  ModuleProviders module_providers;

  friend bool operator==(const Candidate&, const Candidate&) = default;
};

}  // namespace ortune
