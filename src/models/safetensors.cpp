#include "models/safetensors.h"

#include <fmt/format.h>

#include <cstring>
#include <limits>
#include <map>
#include <utility>

#include "base/copy.h"
#include "base/elements.h"
#include "base/json.h"
#include "base/strings.h"
#include "ortune/error.h"

namespace ortune {

// The file is the length of a JSON header, the header, and the data that it points into.
Safetensors::Safetensors(ReadPart read, std::string_view label)
    : read_(std::move(read)), label_(label) {
  constexpr std::uint64_t kLongestHeader = 100'000'000;  // The format's own limit.
  std::uint64_t length = 0;
  const std::string start = read_(0, sizeof(length));
  if (start.size() == sizeof(length)) std::memcpy(&length, start.data(), sizeof(length));
  try {
    const bool fits = length > 0 && length <= kLongestHeader;
    const std::string header = fits ? read_(sizeof(length), length) : "";
    if (!fits || header.size() != length) reject_json("it is cut short, or is no safetensors file");
    header_ = parse_json(header);
  } catch (const Json::exception& error) {
    reject(error);
  }
  data_offset_ = sizeof(length) + length;
}

std::vector<std::string> Safetensors::vectors() const {
  std::vector<std::string> names;
  for (const auto& entry : header_.items()) {
    if (member(entry.value(), "shape").size() == 1) names.push_back(entry.key());
  }
  return names;
}

Tensor Safetensors::read(const std::string& name) const try {
  if (!header_.contains(name)) reject_json(fmt::format("it has no `{}`", name));
  const Json& entry = header_.at(name);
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
  const bool fits = count && begin <= end && *count <= end - begin &&
                    end - begin == byte_count(type->second, *count) &&
                    end <= std::numeric_limits<std::uint64_t>::max() - data_offset_;
  const std::string data = fits && end > begin ? read_(data_offset_ + begin, end - begin) : "";
  if (!fits || data.size() != end - begin) {
    reject_json(fmt::format("the data of `{}` is cut short, or does not fit its shape", name));
  }
  Tensor tensor(type->second, shape);
  copy_block(bytes_of(data), tensor.mutable_bytes().begin());
  return tensor;
} catch (const Json::exception& error) {
  reject(error);
}

void Safetensors::reject(const Json::exception& error) const {
  throw Error(ErrorCode::invalid_model, fmt::format("cannot read {}", label_), explain(error),
              "restore the file from where the model came from");
}

Tensor read_safetensor(std::string_view content, const std::string& name, std::string_view label) {
  const auto part = [content](std::uint64_t offset, std::uint64_t length) {
    return std::string(offset < content.size() ? content.substr(offset, length) : "");
  };
  return Safetensors(part, label).read(name);
}

}  // namespace ortune
