#include "base/channel.h"

#include <cstdint>
#include <cstring>

#include "base/copy.h"
#include "base/strings.h"

namespace ortune {
namespace {

using Length = std::uint64_t;

Json tensor_message(const NamedTensor& named) {
  const Tensor& tensor = named.tensor;
  Json message{{"name", named.name}, {"type", tensor.type()}, {"shape", tensor.shape()}};
  if (tensor.type() == DataType::string) {
    message["data"] = std::vector(tensor.strings().begin(), tensor.strings().end());
  } else {
    message["data"] = to_message(text_of(tensor.bytes()));
  }
  return message;
}

Tensor tensor_from(const Json& message) {
  const DataType type = message.at("type");
  const Shape shape = message.at("shape");
  if (type == DataType::string) return Tensor::from_strings(message.at("data"), shape);
  Tensor tensor(type, shape);
  copy_block(bytes_of(bytes_from(message.at("data"))), tensor.mutable_bytes().begin());
  return tensor;
}

}  // namespace

std::string encode_message(const Json& message) {
  std::string frame(sizeof(Length), '\0');
  Json::to_cbor(message, frame);
  const Length length = frame.size() - sizeof(Length);
  std::memcpy(frame.data(), &length, sizeof(Length));
  return frame;
}

std::optional<Json> take_message(std::string& received) {
  if (received.size() < sizeof(Length)) return std::nullopt;
  Length length = 0;
  std::memcpy(&length, received.data(), sizeof(Length));
  if (received.size() - sizeof(Length) < length) return std::nullopt;
  Json message = Json::from_cbor(std::string_view(received).substr(sizeof(Length), length));
  received = received.substr(sizeof(Length) + length);
  return message;
}

Json to_message(const Error& error) {
  return {{"code", error.code()},
          {"message", error.message()},
          {"cause", error.cause()},
          {"hint", error.hint()}};
}

Error error_from(const Json& message) {
  return {message.at("code"), message.at("message"), message.at("cause"), message.at("hint")};
}

Json to_message(std::string_view bytes) {
  return Json::binary(std::vector<std::uint8_t>(bytes.begin(), bytes.end()));
}

std::string_view bytes_from(const Json& message) {
  return text_of(std::as_bytes(std::span<const std::uint8_t>(message.get_binary())));
}

Json to_message(const std::vector<Tensors>& calls) {
  Json message = Json::array();
  for (const Tensors& call : calls) {
    Json& tensors = message.emplace_back(Json::array());
    for (const NamedTensor& named : call) tensors.push_back(tensor_message(named));
  }
  return message;
}

std::vector<Tensors> calls_from(const Json& message) {
  std::vector<Tensors> calls;
  for (const Json& tensors : message) {
    Tensors& call = calls.emplace_back();
    for (const Json& tensor : tensors) call.push_back({tensor.at("name"), tensor_from(tensor)});
  }
  return calls;
}

}  // namespace ortune
