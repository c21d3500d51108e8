#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "ortune/error.h"
#include "ortune/model.h"
#include "ortune/tensor.h"

namespace ortune::test {

using testing::ElementsAre;
using testing::HasSubstr;

/// A new folder that is removed with its content.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  /// Writes a file, with its folders, and returns its path.
  std::filesystem::path write(const std::string& name, std::string_view content);

 private:
  std::filesystem::path path_;
};

/// Expects `action` to throw an Error with this code, whose text holds `part`, and which has a
/// cause and a hint.
void expect_error(ErrorCode code, const std::string& part, const std::function<void()>& action);

/// A graph of one node from `x` to `y`. Both are `[batch, 4]`.
std::vector<std::byte> unary_graph(const std::string& op, DataType type = DataType::float32);

/// `y = x * w` for `[batch, 4]`, with `w` in the external file `weights.bin`.
std::vector<std::byte> external_scale_graph();

/// An embedding model with the vocabulary `a`, `b` and `c`, whose vectors are the unit vectors.
Model letters_model();

template <class T>
std::vector<T> values(const Tensor& tensor) {
  return {tensor.data<T>().begin(), tensor.data<T>().end()};
}

/// A float32 tensor that owns a copy of `numbers`.
Tensor floats(const std::vector<float>& numbers, Shape shape);

}  // namespace ortune::test
