#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/json.h"

namespace ortune {

/// The `normalizer` of tokenizer.json.
class Normalizer {
 public:
  /// One step. Its result has the same meaning as that of apply().
  using Step = std::function<bool(std::u32string&)>;

  explicit Normalizer(const Json& config);
  /// Normalises in place. Returns false if the first character was dropped, in which case the
  /// result no longer counts as the start of the input.
  bool apply(std::u32string& text) const;
  /// Whether cutting a text short can change only the characters next to the cut.
  [[nodiscard]] bool is_local() const { return local_; }

 private:
  void add(const Json& config);
  void add_bert(const Json& config);

  std::vector<Step> steps_;
  bool local_ = true;
};

}  // namespace ortune
