#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

#include "server/apis.h"
#include "server/tensor_codec.h"

namespace ortune::server {
namespace {

Document metadata_of(const std::vector<ValueInfo>& values) {
  Document list = Document::array();
  for (const ValueInfo& value : values) {
    Shape shape;
    for (const Dimension& each : value.shape.value_or(std::vector<Dimension>(1))) {
      shape.push_back(each.size.value_or(-1));
    }
    list.push_back({{"name", value.name}, {"datatype", kserve_type(value.type)}, {"shape", shape}});
  }
  return list;
}

const ValueInfo& declared_as(const std::vector<ValueInfo>& values, const Document& given) {
  const std::string name = text_field(given, "name");
  const auto found = std::ranges::find(values, name, &ValueInfo::name);
  require(found != values.end(), fmt::format("the model has no `{:.100}`", name));
  return *found;
}

/// Takes its part off the front of `binary`, if it has one.
NamedTensor read_input(const Document& input, const Service& service, std::string_view& binary,
                       const Limits& limits) {
  constexpr std::size_t kMostAxes = 16;
  const ValueInfo& declared = declared_as(service.inputs, input);
  const std::string expected = fmt::format("`{}` must be {}", declared.name, describe(declared));
  const Document& sizes = field_of(input, "shape");
  require(!kserve_type(declared.type).empty() &&
              text_field(input, "datatype") == kserve_type(declared.type) && sizes.is_array() &&
              sizes.size() <= kMostAxes,
          expected);
  Shape shape;
  // An empty axis, as in a decoder's first cache, must not let the others be of any size.
  std::uint64_t room = limits.body;
  for (const Document& size : sizes) {
    require(size.is_number_unsigned() && (size > 0 || !shape.empty()) &&
                size.get<std::uint64_t>() <= room,
            "a size in a shape is out of range");
    shape.push_back(size);
    room /= std::max<std::int64_t>(shape.back(), 1);
  }
  const auto fits = [](std::int64_t size, const Dimension& each) {
    return each.size.value_or(size) == size;
  };
  require(!declared.shape || std::ranges::equal(shape, *declared.shape, fits), expected);
  if (declared.shape && !shape.empty() && !declared.shape->front().size) {
    check_count(shape[0], limits);
  }

  const Document& parameters = field_of(input, "parameters");
  known_fields(input, {"name", "shape", "datatype", "parameters", "data"});
  known_fields(parameters, {"binary_data_size"});
  if (field_of(parameters, "binary_data_size").is_null()) {
    require(input.contains("data"), "an input has no `data`");
    return {declared.name, tensor_from_json(declared.type, shape, input.at("data"))};
  }
  require(field_of(input, "data").is_null(), "an input has both `data` and binary data");
  const std::size_t size = count_field(parameters, "binary_data_size", 0);
  require(size <= binary.size(), "the binary data is cut short");
  const std::string_view own = binary.substr(0, size);
  binary.remove_prefix(size);
  return {declared.name, tensor_from_bytes(declared.type, shape, own)};
}

Tensors read_all_inputs(const Document& given, const Service& service, std::string_view binary,
                        const Limits& limits) {
  require(given.is_array() && given.size() <= service.inputs.size(),
          "`inputs` must list the model's inputs");
  std::map<std::string, Tensor> read;
  for (const Document& input : given) {
    auto [name, tensor] = read_input(input, service, binary, limits);
    require(read.emplace(name, std::move(tensor)).second, "an input is given twice");
  }
  require(binary.empty(), "there is more binary data than the inputs claim");
  Tensors inputs;
  for (const ValueInfo& declared : service.inputs) {
    require(declared.optional || read.contains(declared.name),
            fmt::format("`{}` is missing", declared.name));
    if (read.contains(declared.name)) inputs.push_back({declared.name, read.at(declared.name)});
  }
  return inputs;
}

/// Each name, and whether it goes as binary data.
using Wanted = std::vector<std::pair<std::string, bool>>;

Wanted wanted_outputs(const Document& body, const Service& service) {
  const bool binary = flag_field(field_of(body, "parameters"), "binary_data_output", false);
  const Document& named = field_of(body, "outputs");
  require(named.is_null() || (named.is_array() && named.size() <= service.outputs.size()),
          "`outputs` must list some of the model's outputs");
  Wanted wanted;
  for (const Document& output : named) {
    const Document& parameters = field_of(output, "parameters");
    known_fields(output, {"name", "parameters"});
    known_fields(parameters, {"binary_data"});
    wanted.emplace_back(declared_as(service.outputs, output).name,
                        flag_field(parameters, "binary_data", binary));
  }
  for (std::size_t i = 0; named.empty() && i < service.outputs.size(); ++i) {
    wanted.emplace_back(service.outputs[i].name, binary);
  }
  return wanted;
}

HttpResponse infer_response(std::string json, const Wanted& wanted, const Answer& answer) {
  const Tensors& outputs = answer.outputs;
  json += fmt::format(R"("parameters":{{"fingerprint":"{}"}},"outputs":[)", answer.fingerprint);
  std::string binary;
  bool has_binary = false;
  for (const auto& [name, as_binary] : wanted) {
    const auto found = std::ranges::find(outputs, name, &NamedTensor::name);
    require(found != outputs.end() && !kserve_type(found->tensor.type()).empty(),
            fmt::format("KServe cannot carry the output `{}`; ask for the others", name));
    const Tensor& tensor = found->tensor;
    json +=
        fmt::format(R"({}{{"name":{},"datatype":"{}","shape":[{}],)", json.back() == '[' ? "" : ",",
                    json_of(name), kserve_type(tensor.type()), fmt::join(tensor.shape(), ","));
    if (as_binary) {
      const std::size_t before = binary.size();
      append_bytes(binary, tensor);
      json += fmt::format(R"("parameters":{{"binary_data_size":{}}})", binary.size() - before);
      has_binary = true;
    } else {
      append_json(json += R"("data":)", tensor);
    }
    json += '}';
  }
  json += "]}";
  if (!has_binary) return {.body = std::move(json)};
  const std::string length = std::to_string(json.size());
  return {200,
          std::move(json += binary),
          "application/octet-stream",
          {{"Inference-Header-Content-Length", length}}};
}

}  // namespace

Document kserve_metadata(const Served& model) {
  return {{"name", model.entry.name},
          {"versions", Document::array({"1"})},
          {"platform", "onnx_onnxv1"},
          {"inputs", metadata_of(model.service.inputs)},
          {"outputs", metadata_of(model.service.outputs)}};
}

Inference kserve_infer(Served& model, const HttpRequest& request, const Limits& limits) {
  const std::string_view whole = request.body;
  std::size_t length = whole.size();
  if (const std::string given = request.header("inference-header-content-length"); !given.empty()) {
    const auto [end, error] = std::from_chars(given.data(), given.data() + given.size(), length);
    require(error == std::errc() && *end == '\0' && length <= whole.size(),
            "Inference-Header-Content-Length does not fit the body");
    require(length > 0, "a raw binary request, with no JSON before it, is not supported");
  }
  const Document body = parse_object(whole.substr(0, length));
  known_fields(body, {"id", "model_name", "parameters", "inputs", "outputs"});
  require(text_field(body, "model_name", model.entry.name) == model.entry.name,
          "`model_name` is not the model of this route");
  Document parameters =
      known_fields(field_of(body, "parameters"), {"binary_data_output", "priority", "timeout"},
                   model.service.parameters);
  std::string opening =
      fmt::format(R"({{"model_name":{},"model_version":"1",)", json_of(model.entry.name));
  if (const std::string id = text_field(body, "id"); !id.empty()) {
    opening += fmt::format(R"("id":{},)", json_of(id));
  }
  // Not inside the braces below: if a later member throws, GCC 12 destroys a nested one twice.
  Call call{read_all_inputs(field_of(body, "inputs"), model.service, whole.substr(length), limits),
            std::move(parameters)};
  const auto respond = [opening,
                        wanted = wanted_outputs(body, model.service)](const Answer& answer) {
    return infer_response(opening, wanted, answer);
  };
  return {&model, std::move(call), respond, opening.size()};
}

}  // namespace ortune::server
