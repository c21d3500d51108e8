#pragma once

#include <onnx/onnx_pb.h>

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "ortune/tensor.h"

namespace ortune {

/// Takes the elements out of stored tensors, wherever and however they are stored.
class TensorReader {
 public:
  struct File {
    std::string_view content;
    std::shared_ptr<const void> owner;  ///< If there is none, tensors are copied out.
  };
  using Open = std::function<File(const std::string& location)>;

  /// `model` is for errors.
  TensorReader(std::string_view model, Open open) : model_(model), open_(std::move(open)) {}

  /// Leaves in `proto` only what a Tensor does not hold. Nothing, and no change, for an element
  /// type that is not known.
  std::optional<Tensor> take(onnx::TensorProto& proto);

  /// These move external weights into a message that is kept as it is.
  void embed(onnx::TensorProto& proto);
  void embed(onnx::SparseTensorProto& sparse);
  void embed(onnx::AttributeProto& attribute);
  void embed(onnx::GraphProto& graph);
  void embed(onnx::NodeProto& node);

 private:
  File external(const onnx::TensorProto& proto);
  Tensor elements_of(onnx::TensorProto& proto);

  std::string model_;
  Open open_;
  std::map<std::string, File> files_;
};

}  // namespace ortune
