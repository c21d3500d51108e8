#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "ortune/tensor.h"

namespace ortune {

/// Reads up to `length` bytes of a file at `offset`.
using ReadPart = std::function<std::string(std::uint64_t offset, std::uint64_t length)>;

/// Reads parts of a safetensors file on demand. Errors (`invalid_model`) call the file `label`.
class Safetensors {
 public:
  Safetensors(ReadPart read, std::string_view label);

  /// The names of the tensors that have one dimension, in order.
  [[nodiscard]] std::vector<std::string> vectors() const;
  /// A copy of one floating-point tensor.
  [[nodiscard]] Tensor read(const std::string& name) const;

 private:
  [[noreturn]] void reject(const Json::exception& error) const;

  ReadPart read_;
  std::string label_;
  Json header_;
  std::uint64_t data_offset_ = 0;
};

/// Reads one tensor from a file's content.
Tensor read_safetensor(std::string_view content, const std::string& name, std::string_view label);

}  // namespace ortune
