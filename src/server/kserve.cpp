#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/named.h"
#include "base/strings.h"
#include "server/apis.h"
#include "server/compression.h"
#include "server/tensor_codec.h"

namespace ortune::server {
namespace {

Json metadata_of(const std::vector<ValueInfo>& values) {
  Json list = Json::array();
  for (const ValueInfo& value : values) {
    Shape shape;
    for (const Dimension& each : value.shape.value_or(std::vector<Dimension>(1))) {
      shape.push_back(each.size.value_or(-1));
    }
    list.push_back({{"name", value.name}, {"datatype", kserve_type(value.type)}, {"shape", shape}});
  }
  return list;
}

/// As the ModelInput or ModelOutput of Triton's model_config.proto.
Json config_of(const std::vector<ValueInfo>& values, bool inputs) {
  Json list = Json::array();
  for (const Json& each : metadata_of(values)) {
    std::string type = each.at("datatype");
    if (type == "BYTES") type = "STRING";
    Json entry{{"name", each.at("name")},
               {"data_type", "TYPE_" + (type.empty() ? "INVALID" : type)},
               {"dims", each.at("shape")}};
    if (inputs) {
      entry.update({{"format", "FORMAT_NONE"}, {"optional", values[list.size()].optional}});
    }
    list.push_back(std::move(entry));
  }
  return list;
}

HttpResponse encoded_as(Coding coding, HttpResponse response) {
  response.headers["Vary"] = "Accept-Encoding";
  if (coding == Coding::identity) return response;
  response.body = compressed(response.body, coding);
  response.headers["Content-Encoding"] = coding == Coding::gzip ? "gzip" : "deflate";
  return response;
}

const ValueInfo& declared_as(const std::vector<ValueInfo>& values, const Json& given) {
  const std::string name = text_field(given, "name");
  const ValueInfo* found = find_named(values, name);
  require(found != nullptr, fmt::format("the model has no `{:.100}`", name));
  return *found;
}

/// An input with binary data consumes it from the front of `binary`.
NamedTensor read_input(const Json& input, const Signature& signature, std::string_view& binary,
                       const Limits& limits) {
  constexpr std::size_t kMostAxes = 16;
  const ValueInfo& declared = declared_as(signature.inputs, input);
  const std::string expected = fmt::format("`{}` must be {}", declared.name, describe(declared));
  const Json& sizes = member(input, "shape");
  require(!kserve_type(declared.type).empty() &&
              text_field(input, "datatype") == kserve_type(declared.type) && sizes.is_array() &&
              sizes.size() <= kMostAxes,
          expected);
  Shape shape;
  // An empty axis, as in a decoder's first cache, must not let the others be of any size.
  std::uint64_t room = limits.body;
  for (const Json& size : sizes) {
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

  const Json& parameters = member(input, "parameters");
  known_fields(input, {"name", "shape", "datatype", "parameters", "data"});
  known_fields(parameters, {"binary_data_size"});
  if (member(parameters, "binary_data_size").is_null()) {
    require(input.contains("data"), "an input has no `data`");
    return {declared.name, tensor_from_json(declared.type, shape, input.at("data"))};
  }
  require(member(input, "data").is_null(), "an input has both `data` and binary data");
  const std::size_t size = count_field(parameters, "binary_data_size", 0);
  require(size <= binary.size(), "the binary data is cut short");
  const std::string_view own = binary.substr(0, size);
  binary.remove_prefix(size);
  return {declared.name, tensor_from_bytes(declared.type, shape, own)};
}

Tensors read_all_inputs(const Json& given, const Signature& signature, std::string_view binary,
                        const Limits& limits) {
  require(given.is_array() && given.size() <= signature.inputs.size(),
          "`inputs` must list the model's inputs");
  Tensors read;
  for (const Json& input : given) {
    NamedTensor each = read_input(input, signature, binary, limits);
    require(find_named(read, each.name) == nullptr, "an input is given twice");
    read.push_back(std::move(each));
  }
  require(binary.empty(), "there is more binary data than the inputs claim");
  Tensors inputs;
  for (const ValueInfo& declared : signature.inputs) {
    const NamedTensor* found = find_named(read, declared.name);
    require(found != nullptr || declared.optional, fmt::format("`{}` is missing", declared.name));
    if (found != nullptr) inputs.push_back(*found);
  }
  return inputs;
}

/// Each name, and whether it goes as binary data.
using Wanted = std::vector<std::pair<std::string, bool>>;

Wanted wanted_outputs(const Json& body, const Signature& signature) {
  const bool binary = flag_field(member(body, "parameters"), "binary_data_output", false);
  const Json& named = member(body, "outputs");
  require(named.is_null() || (named.is_array() && named.size() <= signature.outputs.size()),
          "`outputs` must list some of the model's outputs");
  Wanted wanted;
  for (const Json& output : named) {
    const Json& parameters = member(output, "parameters");
    known_fields(output, {"name", "parameters"});
    known_fields(parameters, {"binary_data"});
    wanted.emplace_back(declared_as(signature.outputs, output).name,
                        flag_field(parameters, "binary_data", binary));
  }
  for (std::size_t i = 0; named.empty() && i < signature.outputs.size(); ++i) {
    wanted.emplace_back(signature.outputs[i].name, binary);
  }
  return wanted;
}

HttpResponse infer_response(std::string json, const Wanted& wanted, const Tensors& outputs) {
  json += R"("outputs":[)";
  std::string binary;
  bool has_binary = false;
  for (const auto& [name, as_binary] : wanted) {
    const NamedTensor* found = find_named(outputs, name);
    require(found != nullptr && !kserve_type(found->tensor.type()).empty(),
            fmt::format("KServe cannot carry the output `{}`; ask for the others", name));
    const Tensor& tensor = found->tensor;
    json +=
        fmt::format(R"({}{{"name":{},"datatype":"{}","shape":[{}],)", json.back() == '[' ? "" : ",",
                    dump_json(name), kserve_type(tensor.type()), fmt::join(tensor.shape(), ","));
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

HttpResponse kserve_metadata(const Incoming& in) {
  const Served& model = find_model(in, in.model);
  return json_response({{"name", model.entry.name},
                        {"versions", Json::array({"1"})},
                        {"platform", "onnx_onnxv1"},
                        {"parameters", {{"fingerprint", model.fingerprint()}}},
                        {"inputs", metadata_of(model.signature.inputs)},
                        {"outputs", metadata_of(model.signature.outputs)}});
}

HttpResponse kserve_config(const Incoming& in) {
  const Served& model = find_model(in, in.model);
  return json_response(
      {{"name", model.entry.name},
       {"platform", "onnxruntime_onnx"},
       {"backend", "onnxruntime"},
       {"version_policy", {{"latest", {{"num_versions", 1}}}}},
       // To Triton's clients, 0 says that `dims` is the whole shape.
       {"max_batch_size", 0},
       {"input", config_of(model.signature.inputs, true)},
       {"output", config_of(model.signature.outputs, false)},
       {"parameters", {{"fingerprint", {{"string_value", model.fingerprint()}}}}}});
}

Inference kserve_infer(const Incoming& in) {
  Served& model = find_model(in, in.model);
  const std::string_view whole = in.request.body;
  std::size_t length = whole.size();
  if (const std::string given = in.request.header("inference-header-content-length");
      !given.empty()) {
    length = parse_integer<std::size_t>(given).value_or(SIZE_MAX);
    require(length <= whole.size(), "Inference-Header-Content-Length does not fit the body");
    require(length > 0, "a raw binary request, with no JSON before it, is not supported");
  }
  const Json body = parse_object(whole.substr(0, length));
  known_fields(body, {"id", "model_name", "parameters", "inputs", "outputs"});
  require(text_field(body, "model_name", model.entry.name) == model.entry.name,
          "`model_name` is not the model of this route");
  Json parameters =
      known_fields(member(body, "parameters"), {"binary_data_output", "priority", "timeout"},
                   parameters_of(model.spec()));
  std::string opening =
      fmt::format(R"({{"model_name":{},"model_version":"1",)", dump_json(model.entry.name));
  if (const std::string id = text_field(body, "id"); !id.empty()) {
    opening += fmt::format(R"("id":{},)", dump_json(id));
  }
  Tensors inputs = read_all_inputs(member(body, "inputs"), model.signature, whole.substr(length),
                                   in.options.limits);
  Query query = query_of(model.spec(), std::move(inputs), std::move(parameters));
  const auto respond = [&model, opening,
                        coding = preferred_coding(in.request.header("accept-encoding")),
                        wanted = wanted_outputs(body, model.signature)](const Answer& answer) {
    return encoded_as(
        coding, infer_response(fmt::format(R"({}"parameters":{{"fingerprint":"{}"}},)", opening,
                                           answer.fingerprint),
                               wanted, tensors_of(model.spec(), answer)));
  };
  return {&model, std::move(query), respond, opening.size()};
}

}  // namespace ortune::server
