#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <filesystem>

#include "cli/commands.h"
#include "cli/documents.h"
#include "cli/files.h"
#include "cli/tune_report.h"

namespace ortune::cli {
namespace {

namespace fs = std::filesystem;

// tune() works on a sample, so more than this would only take time and memory.
constexpr std::size_t kMostTexts = 200'000;
constexpr std::size_t kMostTextBytes = std::size_t{64} << 20U;
constexpr std::size_t kMostCalls = 128;

std::vector<InputFile> files_in(const fs::path& folder) {
  std::vector<std::string> paths;
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (entry.is_regular_file() && !entry.path().filename().string().starts_with('.')) {
      paths.push_back(entry.path().string());
    }
  }
  std::ranges::sort(paths);
  return {paths.begin(), paths.end()};
}

class InputReader {
 public:
  InputReader(const Invocation& call, const Model& model, TuneOptions& options)
      : call_(call), model_(model), options_(options) {}

  /// Arrays that are named one by one make one call, as for `run`; in a folder, each file is one.
  void read_all() {
    std::vector<InputFile> one_call;
    for (const std::string& value : call_.args.inputs) {
      const InputFile file(value);
      std::error_code ignored;
      if (fs::is_directory(file.path, ignored)) {
        for (const InputFile& each : files_in(file.path)) read(each);
      } else if (file.has_arrays()) {
        one_call.push_back(file);
      } else {
        read(file);
      }
    }
    if (!one_call.empty()) options_.calls.push_back(read_call(one_call, model_));
    if (!call_.args.inputs.empty() && options_.texts.empty() && options_.calls.empty()) {
      throw Error(ErrorCode::invalid_input, "there are no inputs to tune on",
                  fmt::format("`{}` is empty", fmt::join(call_.args.inputs, "`, `")),
                  "pass some, or leave out `--inputs` to have them generated");
    }
  }

 private:
  void read(const InputFile& file) {
    if (file.has_arrays()) {
      if (options_.calls.size() < kMostCalls) options_.calls.push_back(read_call({file}, model_));
      return;
    }
    TextReader reader(call_.context, file.path, call_.args.reader);
    while (options_.texts.size() < kMostTexts && text_bytes_ < kMostTextBytes) {
      auto text = reader.next();
      if (!text) return;
      text_bytes_ += text->size();
      options_.texts.push_back(std::move(*text));
    }
  }

  const Invocation& call_;
  const Model& model_;
  TuneOptions& options_;
  std::size_t text_bytes_ = 0;
};

}  // namespace

void tune_command(const Invocation& call) {
  const Arguments& args = call.args;
  const Model model = Model::open(call.context, args.model, args.model_options);
  std::vector<std::string> read_files = args.inputs;
  read_files.push_back(model.path().string());
  check_output(args.output, read_files);

  TuneOptions options = args.tune;
  options.embed = args.embed;
  options.runtime = args.session.runtime;
  options.providers = args.session.providers;
  options.overrides = args.session.overrides;
  options.plan_file = args.session.plan_file;
  options.use_saved_plan = args.session.use_saved_plan;
  const auto start = std::chrono::steady_clock::now();
  InputReader(call, model, options).read_all();

  call.console.log(LogLevel::info, fmt::format("tuning {} for {}, for up to {:g} s", model.name(),
                                               to_string(options.goal), options.budget.count()));
  // Reading counts against the budget, but a slow pipe must not use all of it up.
  options.budget -= std::min<std::chrono::duration<double>>(
      std::chrono::steady_clock::now() - start, options.budget / 2);
  const TuneReport report = tune(call.context, model, options);
  call.console.log(LogLevel::info, fmt::format("saved the plan to {}", report.saved_to.string()));
  if (!args.output.empty()) report.plan.save(args.output);
  if (args.json) {
    Json result{{"model", document(model)}};
    result.update(report_document(report));
    call.console.print_json(result);
  } else {
    call.console.print(report_text(report));
  }
}

}  // namespace ortune::cli
