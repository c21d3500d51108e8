#include "cli/inputs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>

#include "cli/files.h"
#include "ortune/model_config.h"

namespace ortune::cli {
namespace {

namespace fs = std::filesystem;

// Only a sample is used, so more than this would only take time and memory.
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
  InputReader(const Invocation& call, const Model& model, RealInputs& inputs)
      : call_(call), model_(model), inputs_(inputs) {}

  /// Arrays that are named one by one make one call, as for `run`; in a folder, each file is one.
  void read_all() {
    std::vector<InputFile> one_call;
    bool any = false;
    for (const std::string& value : call_.args.inputs) {
      const std::string module = module_fed_by(value, model_.modules());
      if (!module.empty() && module != model_.module()) continue;
      any = true;
      const InputFile file(module.empty() ? value : value.substr(value.find('=') + 1));
      std::error_code ignored;
      if (fs::is_directory(file.path, ignored)) {
        for (const InputFile& each : files_in(file.path)) read(each);
      } else if (file.has_arrays()) {
        one_call.push_back(file);
      } else {
        read(file);
      }
    }
    if (!one_call.empty()) inputs_.calls.push_back(read_call(one_call, model_));
    if (any && inputs_.texts.empty() && inputs_.calls.empty()) {
      throw Error(ErrorCode::invalid_input, "there are no inputs",
                  fmt::format("`{}` is empty", fmt::join(call_.args.inputs, "`, `")),
                  "pass some, or leave out `--inputs` to have them generated");
    }
  }

 private:
  void read(const InputFile& file) {
    if (file.has_arrays()) {
      if (inputs_.calls.size() < kMostCalls) inputs_.calls.push_back(read_call({file}, model_));
      return;
    }
    TextReader reader(call_.context, file.path, call_.args.reader);
    while (inputs_.texts.size() < kMostTexts && text_bytes_ < kMostTextBytes) {
      auto text = reader.next();
      if (!text) return;
      text_bytes_ += text->size();
      inputs_.texts.push_back(std::move(*text));
    }
  }

  const Invocation& call_;
  const Model& model_;
  RealInputs& inputs_;
  std::size_t text_bytes_ = 0;
};

}  // namespace

std::string module_fed_by(const std::string& value, const std::vector<std::string>& modules) {
  const std::size_t equals = value.find('=');
  if (modules.size() < 2 || equals == std::string::npos || InputFile(value).name.empty()) return {};
  const std::string name = Model::module_name(value.substr(0, equals));
  return std::ranges::count(modules, name) > 0 ? name : "";
}

SessionOptions session_options(const Invocation& call, const Model& model) {
  const std::string& file = call.args.config;
  if (file == "none") return call.args.session;
  return (file.empty() ? ModelConfig::find(model) : ModelConfig::load(file))
      .options_for(call.context, model, call.args.session);
}

RealInputs read_inputs(const Invocation& call, const Model& model) {
  RealInputs inputs;
  InputReader(call, model, inputs).read_all();
  return inputs;
}

}  // namespace ortune::cli
