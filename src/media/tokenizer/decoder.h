#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/json.h"

namespace ortune {

/// The `decoder` of tokenizer.json, which turns tokens back into text.
class Decoder {
 public:
  using Tokens = std::vector<std::u32string>;

  /// An unsupported type makes only decode() throw, because encoding does not need the decoder.
  explicit Decoder(const Json& config);
  [[nodiscard]] std::string decode(Tokens tokens) const;

 private:
  void add(const Json& config);

  std::vector<std::function<void(Tokens&)>> steps_;
};

}  // namespace ortune
