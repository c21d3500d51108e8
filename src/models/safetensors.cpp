#include "models/safetensors.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "base/copy.h"
#include "base/elements.h"
#include "base/json.h"
#include "base/strings.h"
#include "ortune/error.h"

namespace ortune {

Tensor read_safetensor(std::string_view content, const std::string& name,
                       std::string_view label) try {
  // The file is the length of a JSON header, the header, and the data that it points into.
  std::uint64_t length = 0;
  if (content.size() >= sizeof(length)) std::memcpy(&length, content.data(), sizeof(length));
  content.remove_prefix(std::min(content.size(), sizeof(length)));
  if (length == 0 || length > content.size()) {
    reject_json("it is cut short, or is no safetensors file");
  }
  const Json header = parse_json(content.substr(0, length));
  content.remove_prefix(length);
  if (!header.contains(name)) reject_json(fmt::format("it has no `{}`", name));

  const Json& entry = header.at(name);
  const std::map<std::string, DataType> types{{"F64", DataType::float64},
                                              {"F32", DataType::float32},
                                              {"F16", DataType::float16},
                                              {"BF16", DataType::bfloat16}};
  const auto type = types.find(entry.at("dtype"));
  if (type == types.end()) reject_json(fmt::format("`{}` is not of floating-point numbers", name));
  const Shape shape = entry.at("shape");
  const std::uint64_t begin = entry.at("data_offsets").at(0);
  const std::uint64_t end = entry.at("data_offsets").at(1);
  const auto count = element_count(shape);
  if (!count || *count > content.size() || begin > end || end > content.size() ||
      end - begin != byte_count(type->second, *count)) {
    reject_json(fmt::format("the data of `{}` is cut short, or does not fit its shape", name));
  }
  Tensor tensor(type->second, shape);
  copy_block(bytes_of(content.substr(begin, end - begin)), tensor.mutable_bytes().begin());
  return tensor;
} catch (const Json::exception& error) {
  throw Error(ErrorCode::invalid_model, fmt::format("cannot read {}", label), explain(error),
              "restore the file from where the model came from");
}

}  // namespace ortune
