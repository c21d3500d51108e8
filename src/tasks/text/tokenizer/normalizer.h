#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/json.h"

namespace ortune {

/// The `normalizer` of tokenizer.json.
class Normalizer {
 public:
  explicit Normalizer(const Json& config);
  void apply(std::u32string& text) const;

 private:
  void add(const Json& config);
  void add_bert(const Json& config);

  std::vector<std::function<void(std::u32string&)>> steps_;
};

}  // namespace ortune
