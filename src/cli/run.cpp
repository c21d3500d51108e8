#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>

#include "cli/commands.h"
#include "cli/documents.h"
#include "cli/files.h"
#include "cli/inputs.h"
#include "cli/text.h"
#include "ortune/session.h"

namespace ortune::cli {
namespace {

/// The elements in row-major order. JSON has no NaN or Inf, so those become null.
Json values_of(const Tensor& tensor) {
  const auto list = [](auto values) { return Json(std::vector(values.begin(), values.end())); };
  switch (tensor.type()) {
    case DataType::string: return list(tensor.strings());
    case DataType::int64: return list(tensor.data<std::int64_t>());
    case DataType::uint64: return list(tensor.data<std::uint64_t>());
    case DataType::float64:
    case DataType::complex128: return tensor.to_doubles();
    default: break;
  }
  Json values = Json::array();
  for (const double value : tensor.to_doubles()) {
    if (tensor.type() == DataType::boolean) {
      values.push_back(value != 0);
    } else if (is_floating(tensor.type()) || tensor.type() == DataType::complex64) {
      values.push_back(shortest(static_cast<float>(value)));
    } else {
      values.push_back(static_cast<std::int64_t>(value));
    }
  }
  return values;
}

std::string preview(const Tensor& tensor) {
  constexpr std::size_t kShown = 6;
  std::vector<std::string> shown;
  if (tensor.type() == DataType::string) {
    shown.assign(tensor.strings().begin(), tensor.strings().end());
  } else {
    for (const double value : tensor.to_doubles()) {
      if (shown.size() > kShown) break;
      shown.push_back(fmt::format("{:.{}g}", value, is_floating(tensor.type()) ? 6 : 17));
    }
  }
  if (shown.size() > kShown) {
    shown.resize(kShown);
    shown.emplace_back("...");
  }
  return fmt::to_string(fmt::join(shown, ", "));
}

Json outputs_document(const Tensors& outputs, bool with_values) {
  Json list = Json::array();
  for (const auto& [name, tensor] : outputs) {
    list.push_back({{"name", name}, {"type", to_string(tensor.type())}, {"shape", tensor.shape()}});
    if (with_values) list.back()["values"] = values_of(tensor);
  }
  return list;
}

}  // namespace

Outcome run_command(const Invocation& call) {
  const Arguments& args = call.args;
  check_output(args.output, args.inputs);
  std::optional<ArrayWriter> writer;
  if (!args.output.empty()) writer.emplace(args.output);
  const Model model = Model::open(call.context, args.model, args.model_options);
  const Tensors inputs = read_call({args.inputs.begin(), args.inputs.end()}, model);
  const Session session(call.context, model, session_options(call, model));

  const auto start = std::chrono::steady_clock::now();
  const Tensors outputs = session.run(inputs, args.output_names);
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  call.context.throw_if_cancelled();
  if (writer) writer->finish(outputs);

  if (args.json) {
    Json result{{"model", document(model)},
                {"output", or_null(args.output)},
                {"seconds", time.count()},
                {"fingerprint", session.fingerprint()}};
    result.update(document(session.configuration()));
    result["outputs"] = outputs_document(outputs, !writer);
    call.console.print_json(result);
  } else if (writer) {
    call.console.log(LogLevel::info, fmt::format("ran in {} ms and wrote {}",
                                                 format_number(time.count() * 1000), args.output));
  } else {
    std::vector<std::vector<std::string>> rows;
    for (const auto& [name, tensor] : outputs) {
      rows.push_back({name,
                      fmt::format("{} {}", to_string(tensor.type()), to_string(tensor.shape())),
                      preview(tensor)});
    }
    call.console.print(format_table(rows, "lll"));
  }
  return Outcome::done;
}

}  // namespace ortune::cli
