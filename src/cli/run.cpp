#include <fmt/format.h>

#include <algorithm>

#include "base/clock.h"
#include "cli/common_flags.h"
#include "cli/documents.h"
#include "cli/loading.h"
#include "cli/run_inputs.h"
#include "cli/text.h"
#include "ortune/session.h"

namespace ortune::cli {
namespace {

/// Up to `count` elements, starting at `first`. That must be a multiple of 8, so that packed types
/// start on a byte boundary.
std::vector<double> numbers_from(const Tensor& tensor, std::size_t first, std::size_t count) {
  const auto bits = static_cast<std::size_t>(bit_width(tensor.type()));
  count = std::min(count, tensor.size() - first);
  return Tensor::view(tensor.type(), {static_cast<std::int64_t>(count)},
                      tensor.bytes().subspan(first * bits / 8, ((count * bits) + 7) / 8))
      .to_doubles();
}

Json number_as(DataType type, double value) {
  if (type == DataType::boolean) return value != 0;
  if (type == DataType::float64 || type == DataType::complex128) return value;
  if (is_floating(type) || type == DataType::complex64) return shortest(static_cast<float>(value));
  return static_cast<std::int64_t>(value);
}

/// The elements in row-major order. JSON has no NaN or Inf, so those become null.
Json values_of(const Tensor& tensor) {
  constexpr std::size_t kPiece = 4096;
  const auto list = [](auto values) { return Json(Json::array_t(values.begin(), values.end())); };
  if (tensor.type() == DataType::string) return list(tensor.strings());
  if (tensor.type() == DataType::int64) return list(tensor.data<std::int64_t>());
  if (tensor.type() == DataType::uint64) return list(tensor.data<std::uint64_t>());
  Json::array_t values;
  values.reserve(tensor.size());
  for (std::size_t first = 0; first < tensor.size(); first += kPiece) {
    for (const double value : numbers_from(tensor, first, kPiece)) {
      values.push_back(number_as(tensor.type(), value));
    }
  }
  return values;
}

std::string preview(const Tensor& tensor) {
  constexpr std::size_t kShown = 6;
  const std::size_t count = std::min(tensor.size(), kShown + 1);
  Words shown;
  const auto show = [&](auto values) {
    for (const auto& value : values.first(count)) shown.push_back(fmt::to_string(value));
  };
  if (tensor.type() == DataType::string) {
    show(tensor.strings());
  } else if (tensor.type() == DataType::int64) {
    show(tensor.data<std::int64_t>());
  } else if (tensor.type() == DataType::uint64) {
    show(tensor.data<std::uint64_t>());
  } else {
    for (const double value : numbers_from(tensor, 0, count)) {
      shown.push_back(fmt::format("{:.{}g}", value, is_floating(tensor.type()) ? 6 : 17));
    }
  }
  if (shown.size() > kShown) {
    shown.resize(kShown);
    shown.emplace_back("...");
  }
  return join(shown);
}

Json outputs_document(const Tensors& outputs, bool with_values) {
  Json list = Json::array();
  for (const auto& [name, tensor] : outputs) {
    list.push_back({{"name", name}, {"type", to_string(tensor.type())}, {"shape", tensor.shape()}});
    if (with_values) list.back()["values"] = values_of(tensor);
  }
  return list;
}

Outcome run_command(const Invocation& call, const Words& output_names) {
  const Arguments& args = call.args;
  std::optional<ArrayWriter> writer;
  if (!args.output.empty()) writer.emplace(args.output);
  const Model model = open_model(call);
  const Tensors inputs = read_run_inputs(call, model);
  const Session session(call.context, model, session_options(call, model));

  const Stopwatch watch;
  const Tensors outputs = session.run(inputs, output_names);
  const double seconds = watch.seconds();
  call.context.throw_if_cancelled();
  if (writer) writer->finish(outputs);

  if (args.json) {
    Json result = document_about(model,
                                 {{"output", or_null(args.output)},
                                  {"seconds", seconds},
                                  {"fingerprint", session.fingerprint()}},
                                 document(session.configuration()));
    result["outputs"] = outputs_document(outputs, !writer);
    call.console.print_json(result);
  } else if (writer) {
    call.console.log(LogLevel::info, fmt::format("ran in {} ms and wrote {}",
                                                 format_number(seconds * 1000), args.output));
  } else {
    Rows rows;
    for (const auto& [name, tensor] : outputs) {
      rows.push_back({name,
                      fmt::format("{} {}", to_string(tensor.type()), to_string(tensor.shape())),
                      preview(tensor)});
    }
    call.console.print(format_table(rows, "lll"));
  }
  return Outcome::done;
}

}  // namespace

void add_run(const Flags& program, Arguments& args) {
  const WithFlags output_names(run_command);
  const Flags command = add_model_command(
      program, args, {"run", "Run any model, and give its raw outputs", output_names});
  command.list("--inputs", "[NAME=]PATH", args.inputs,
               "An .npz file, or an .npy file for each input; or texts, images or audio, if the "
               "model's files say how");
  command.list("--text", "TEXT", args.texts, "A text, before those of any file");
  command.value("-o,--output", "FILE", args.output, ".npz or .npy (default: print the outputs)");
  command.list("--output-name", "NAME", *output_names, "Compute only this output");
  add_session_flags(command, args);
  add_reader_flags(command, args);
}

}  // namespace ortune::cli
