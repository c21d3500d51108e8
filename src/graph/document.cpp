#include "graph/document.h"

namespace ortune {

std::int64_t Document::opset(const std::string& domain) const {
  const auto found = opsets.find(domain);
  return found == opsets.end() ? 0 : found->second;
}

void Document::import(const std::string& domain, std::int64_t version) {
  opsets.try_emplace(domain, version);
}

}  // namespace ortune
