#include "cli/inputs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <random>

#include "cli/file_batch.h"
#include "cli/files.h"
#include "ortune/audio_reader.h"
#include "ortune/image_reader.h"

namespace ortune::cli {
namespace {

namespace fs = std::filesystem;

// Only a sample is used, so more than this would only take time and memory.
constexpr std::size_t kMostTexts = 200'000;
constexpr std::size_t kMostTextBytes = std::size_t{64} << 20U;
constexpr std::size_t kMostCalls = 128;

constexpr std::size_t kMostSamples = std::size_t{90} * 60 * kSampleRate;

/// The pictures or recordings below `folder`. If it has both kinds, the model decides. If it has
/// neither, the files directly in it are used.
std::vector<InputFile> files_in(const Invocation& call, const fs::path& folder,
                                const Model& model) {
  const bool takes_audio = std::ranges::any_of(all_tasks(), [&](const TaskSpec* task) {
    return std::ranges::count(task->inputs, InputKind::audio) > 0 &&
           task->fits(model) > TaskFit::any;
  });
  FolderContent content = search_folder(folder, takes_audio ? is_audio_file : is_image_file);
  std::string_view kinds = takes_audio ? "recordings" : "pictures";
  if (content.wanted.empty() && !takes_audio) {
    kinds = "recordings";
    content = search_folder(folder, is_audio_file);
  }
  if (content.wanted.empty()) {
    kinds = "at the top of the folder";
    content = search_folder(folder, [&](const fs::path& file) {
      return file == folder / file.filename() && fs::is_regular_file(file);
    });
  }
  report_left_out(call, content.left_out, kinds);
  return {content.wanted.begin(), content.wanted.end()};
}

/// Shuffles because only the first few files are used, and neighbouring files tend to be alike.
MediaSource shuffled(const Invocation& call, std::vector<fs::path> files,
                     std::function<Tensor(const fs::path&)> decode) {
  if (files.empty()) return {};
  std::ranges::shuffle(files, std::mt19937());
  return [&call, files = std::move(files),
          decode = std::move(decode)]() mutable -> std::optional<Tensor> {
    while (!files.empty()) {
      const fs::path file = std::move(files.back());
      files.pop_back();
      try {
        return decode(file);
      } catch (const Error& error) {
        if (error.code() == ErrorCode::cancelled || error.code() == ErrorCode::runtime) throw;
        call.console.log(LogLevel::warning,
                         fmt::format("{}: {}; it is left out", error.message(), error.cause()));
      }
    }
    return std::nullopt;
  };
}

class InputReader {
 public:
  InputReader(const Invocation& call, const Model& model) : call_(call), model_(model) {}

  /// Arrays that are named one by one make one call, as for `run`; in a folder, each file is one.
  RealInputs read_all() && {
    std::vector<InputFile> one_call;
    bool any = false;
    for (const std::string& value : call_.args.inputs) {
      const std::string module = module_fed_by(value, model_.modules());
      if (!module.empty() && module != model_.module()) continue;
      any = true;
      const InputFile file(module.empty() ? value : value.substr(value.find('=') + 1));
      std::error_code ignored;
      if (fs::is_directory(file.path, ignored)) {
        for (const InputFile& each : files_in(call_, file.path, model_)) read(each);
      } else if (file.has_arrays()) {
        one_call.push_back(file);
      } else {
        read(file);
      }
    }
    if (!one_call.empty()) inputs_.calls.push_back(read_call(one_call, model_));
    inputs_.images = shuffled(call_, images_, read_image);
    inputs_.clips = shuffled(call_, clips_, [&call = call_](const fs::path& file) {
      const auto samples = std::make_shared<const std::vector<float>>(
          AudioReader(call.context, file, call.args.raw_audio).read_all(kMostSamples));
      return Tensor::view(DataType::float32, {std::ssize(*samples)},
                          std::as_bytes(std::span(*samples)), samples);
    });
    if (any && inputs_.kinds().empty()) {
      throw Error(ErrorCode::invalid_input, "there are no inputs",
                  fmt::format("`{}` is empty", fmt::join(call_.args.inputs, "`, `")),
                  "pass some, or leave out `--inputs` to have them generated");
    }
    return std::move(inputs_);
  }

 private:
  void read(const InputFile& file) {
    if (file.has_arrays()) {
      if (inputs_.calls.size() < kMostCalls) inputs_.calls.push_back(read_call({file}, model_));
      return;
    }
    // Sniffing the content of a pipe would consume its first bytes.
    if (std::error_code ignored; fs::is_regular_file(file.path, ignored) && is_media(file.path)) {
      (is_audio_file(file.path) ? clips_ : images_).emplace_back(file.path);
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
  RealInputs inputs_;
  std::size_t text_bytes_ = 0;
  std::vector<fs::path> images_;
  std::vector<fs::path> clips_;
};

}  // namespace

std::string module_fed_by(const std::string& value, const Words& modules) {
  const std::size_t equals = value.find('=');
  if (modules.size() < 2 || equals == std::string::npos || InputFile(value).name.empty()) return {};
  const std::string name = Model::module_name(value.substr(0, equals));
  return std::ranges::count(modules, name) > 0 ? name : "";
}

RealInputs read_inputs(const Invocation& call, const Model& model) {
  return InputReader(call, model).read_all();
}

Work read_work(const Invocation& call, const Model& model) {
  return {task_request(call, model), read_inputs(call, model)};
}

}  // namespace ortune::cli
