#include <fmt/format.h>

#include <chrono>

#include "cli/commands.h"
#include "cli/documents.h"
#include "cli/file_batch.h"
#include "cli/images.h"
#include "cli/inputs.h"
#include "cli/platform/terminal.h"
#include "cli/text.h"
#include "ortune/image_reader.h"

namespace ortune::cli {
namespace {

constexpr int kUsualTop = 5;

Json entry_of(const std::string& file, const Predictions& predictions) {
  return {{"file", file}, {"classes", documents(predictions)}};
}

/// Prints each file's line as it comes, or for `--json`, returns them all.
Json classify_files(const Invocation& call, const Classifier& classifier,
                    const std::vector<std::string>& files, Failures& failures) {
  std::vector<std::optional<Error>> errors(files.size());
  const auto load = [&](std::size_t index) -> std::optional<Tensor> {
    try {
      return read_image(files[index]);
    } catch (const Error& error) {
      errors[index] = error;
      return std::nullopt;
    }
  };
  Json results = Json::array();
  const auto take = [&](std::size_t index, const Predictions& predictions) {
    const std::optional<Error>& error = errors[index];
    Json entry = error ? failures.add(files[index], *error) : entry_of(files[index], predictions);
    if (call.args.json) {
      results.push_back(std::move(entry));
    } else if (!error) {
      // Escaping all but ASCII keeps a terminal from obeying a name or a label.
      call.console.print(entry.dump(-1, ' ', is_terminal(stdout), Json::error_handler_t::replace) +
                         '\n');
    }
    call.console.progress({.label = "classifying",
                           .done = index + 1,
                           .total = files.size(),
                           .finished = index + 1 == files.size()});
  };
  classifier.stream(files.size(), load, take, call.args.top.value_or(kUsualTop));
  return results;
}

}  // namespace

Outcome classify_command(const Invocation& call) {
  const Arguments& args = call.args;
  const auto [files, left_out] = expand_folders(call, is_image_file, "pictures");
  const ClassifyOptions options = classify_options(call);
  const Model model = Model::open(call.context, args.model, args.model_options);
  const Classifier classifier(call.context, model, options, session_options(call, model));
  call.console.log(LogLevel::debug, "preprocessing: " + classifier.preprocessing());

  Failures failures(call);
  const auto start = std::chrono::steady_clock::now();
  Json results = classify_files(call, classifier, files, failures);
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  const std::size_t done = files.size() - failures.count();
  call.console.log(LogLevel::info,
                   fmt::format("classified {} of {} image{} in {} s ({} a second)",
                               format_count(done), format_count(files.size()),
                               files.size() == 1 ? "" : "s", format_number(time.count()),
                               format_number(static_cast<double>(done) / time.count())));
  if (!args.json) return failures.outcome();

  Json result{{"model", document(model)},   {"images", done},
              {"failed", failures.count()}, {"preprocessing", classifier.preprocessing()},
              {"seconds", time.count()},    {"fingerprint", classifier.fingerprint()}};
  result.update(document(classifier.configuration()));
  result["left_out"] = left_out;
  result["results"] = std::move(results);
  call.console.print_json(result);
  return failures.outcome();
}

}  // namespace ortune::cli
