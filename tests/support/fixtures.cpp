#include "support/fixtures.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <random>

#include "base/files.h"
#include "base/strings.h"

namespace ortune::test {
namespace {

void declare(onnx::ValueInfoProto& value, const char* name, DataType type,
             const std::vector<std::string>& dimensions) {
  value.set_name(name);
  auto& tensor = *value.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(static_cast<int>(type));
  for (const std::string& dimension : dimensions) {
    auto& dim = *tensor.mutable_shape()->add_dim();
    if (const auto size = parse_integer<int>(dimension)) {
      dim.set_dim_value(*size);
    } else {
      dim.set_dim_param(dimension);
    }
  }
}

onnx::ModelProto one_node(const std::string& op, const std::vector<std::string>& inputs,
                          const char* output) {
  onnx::ModelProto model;
  model.set_ir_version(10);
  model.add_opset_import()->set_version(21);
  model.mutable_graph()->set_name("test");
  auto& node = *model.mutable_graph()->add_node();
  node.set_op_type(op);
  for (const std::string& input : inputs) node.add_input(input);
  node.add_output(output);
  return model;
}

onnx::ModelProto from_x_to_y(const std::string& op, const std::vector<std::string>& inputs,
                             DataType type) {
  onnx::ModelProto model = one_node(op, inputs, "y");
  declare(*model.mutable_graph()->add_input(), "x", type, {"batch", "4"});
  declare(*model.mutable_graph()->add_output(), "y", type, {"batch", "4"});
  return model;
}

onnx::TensorProto& add_weights(onnx::ModelProto& model, const Shape& shape) {
  auto& weights = *model.mutable_graph()->add_initializer();
  weights.set_name("w");
  weights.set_data_type(onnx::TensorProto::FLOAT);
  for (const std::int64_t size : shape) weights.add_dims(size);
  return weights;
}

std::vector<std::byte> serialize(const onnx::ModelProto& model) {
  const std::string text = model.SerializeAsString();
  return {bytes_of(text).begin(), bytes_of(text).end()};
}

}  // namespace

Scratch::Scratch()
    : path_(fs::temp_directory_path() / ("ortune-test-" + std::to_string(std::random_device()()))) {
  make_folder(path_);
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path Scratch::write(const std::string& name, std::string_view content) {
  make_folder((path_ / name).parent_path());
  write_file(path_ / name, content);
  return path_ / name;
}

void expect_error(ErrorCode code, const std::string& part, const std::function<void()>& action) {
  try {
    action();
    ADD_FAILURE() << "no error was thrown; expected one about: " << part;
  } catch (const Error& error) {
    EXPECT_EQ(to_string(error.code()), to_string(code)) << error.what();
    EXPECT_THAT(error.what(), HasSubstr(part));
    EXPECT_FALSE(error.cause().empty() || error.hint().empty()) << error.what();
  }
}

std::vector<std::byte> unary_graph(const std::string& op, DataType type) {
  return serialize(from_x_to_y(op, {"x"}, type));
}

std::vector<std::byte> external_scale_graph() {
  onnx::ModelProto model = from_x_to_y("Mul", {"x", "w"}, DataType::float32);
  auto& weights = add_weights(model, {4});
  weights.set_data_location(onnx::TensorProto::EXTERNAL);
  auto& location = *weights.add_external_data();
  location.set_key("location");
  location.set_value("weights.bin");
  return serialize(model);
}

Model letters_model() {
  onnx::ModelProto model = one_node("Gather", {"w", "input_ids"}, "last_hidden_state");
  declare(*model.mutable_graph()->add_input(), "input_ids", DataType::int64, {"batch", "length"});
  declare(*model.mutable_graph()->add_output(), "last_hidden_state", DataType::float32,
          {"batch", "length", "3"});
  auto& table = add_weights(model, {4, 3});
  for (const int value : {0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1}) {
    table.add_float_data(static_cast<float>(value));
  }
  return Model::from_bytes(
      serialize(model),
      {{"modules.json", R"([{"type": "sentence_transformers.models.Pooling", "path": "1_Pooling"},
                        {"type": "sentence_transformers.models.Normalize"}])"},
       {"1_Pooling/config.json", R"({"pooling_mode": "mean"})"},
       {"sentence_bert_config.json", R"({"max_seq_length": 512})"},
       {"tokenizer.json", R"({
    "pre_tokenizer": {"type": "BertPreTokenizer"},
    "model": {"type": "WordPiece", "unk_token": "?", "continuing_subword_prefix": "##",
              "max_input_chars_per_word": 100, "vocab": {"?": 0, "a": 1, "b": 2, "c": 3}}})"}});
}

Tensor floats(const std::vector<float>& numbers, Shape shape) {
  Tensor tensor(DataType::float32, std::move(shape));
  std::ranges::copy(numbers, tensor.mutable_data<float>().begin());
  return tensor;
}

}  // namespace ortune::test
