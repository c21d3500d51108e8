#include "cli/inputs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <memory>
#include <random>

#include "base/strings.h"
#include "cli/file_batch.h"
#include "cli/files.h"
#include "ortune/audio_reader.h"
#include "ortune/folder_reader.h"
#include "ortune/image_reader.h"
#include "plan/option_tables.h"

namespace ortune::cli {
namespace {

namespace fs = std::filesystem;

// Only a sample is used, so more than this would only take time and memory.
constexpr std::size_t kMostTexts = 200'000;
constexpr std::size_t kMostTextBytes = std::size_t{64} << 20U;
constexpr std::size_t kMostCalls = 128;

constexpr std::size_t kMostSamples = std::size_t{90} * 60 * kSampleRate;

/// The pictures or recordings below `folder`. If it has both kinds, the model decides. If it has
/// neither, the files directly in it are used, or with `labelled` those below it too.
std::vector<InputFile> files_in(const Invocation& call, const fs::path& folder, const Model& model,
                                bool labelled) {
  const bool takes_audio = std::ranges::any_of(all_tasks(), [&](const TaskSpec* task) {
    return std::ranges::count(task->inputs, InputKind::audio) > 0 &&
           task->fits(model, {}) > TaskFit::any;
  });
  FolderContent content = search_folder(folder, takes_audio ? is_audio_file : is_image_file);
  std::string_view kinds = takes_audio ? "recordings" : "pictures";
  if (content.wanted.empty() && !takes_audio) {
    kinds = "recordings";
    content = search_folder(folder, is_audio_file);
  }
  if (content.wanted.empty()) {
    kinds = labelled ? "regular files" : "at the top of the folder";
    content = search_folder(folder, [&](const fs::path& file) {
      return (labelled || file == folder / file.filename()) && fs::is_regular_file(file);
    });
    // Only so many texts are read, and they should not all be of the first class.
    if (labelled) std::ranges::shuffle(content.wanted, std::mt19937());
  }
  report_left_out(call, content.left_out, kinds);
  return {content.wanted.begin(), content.wanted.end()};
}

/// The name of the folder directly in `root` that `file` is in or below; else that of its own.
std::string folder_label(const fs::path& file, const fs::path& root) {
  const fs::path below = file.lexically_relative(root);
  if (below.has_parent_path()) return below.begin()->string();
  return fs::absolute(file).lexically_normal().parent_path().filename().string();
}

struct MediaFile {
  fs::path path;
  std::string label;
};

/// Shuffles because only the first few files are used, and neighbouring files tend to be alike.
void mix_up(std::vector<MediaFile>& files) { std::ranges::shuffle(files, std::mt19937()); }

/// `unreadable` counts the files that are left out.
MediaSource decoded(const Invocation& call, std::vector<MediaFile> files,
                    std::function<Tensor(const fs::path&)> decode,
                    const std::shared_ptr<std::size_t>& unreadable) {
  if (files.empty()) return {};
  return [&call, files = std::move(files), decode = std::move(decode), unreadable,
          next = std::size_t{0}]() mutable -> std::optional<Tensor> {
    while (next < files.size()) {
      const fs::path& file = files[next++].path;
      try {
        return decode(file);
      } catch (const Error& error) {
        if (error.code() == ErrorCode::cancelled || error.code() == ErrorCode::runtime) throw;
        ++*unreadable;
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
        read_folder(file.path);
      } else if (has_arrays(file.path)) {
        one_call.push_back(file);
      } else {
        read(file, {});
      }
    }
    if (!one_call.empty()) inputs_.calls.push_back(read_call(one_call, model_));
    open_media();
    if (any && inputs_.kinds().empty()) {
      throw Error(ErrorCode::invalid_input, "there are no inputs",
                  fmt::format("`{}` is empty", fmt::join(call_.args.inputs, "`, `")),
                  "pass some, or leave out `--inputs` to have them generated");
    }
    return std::move(inputs_);
  }

 private:
  void open_media() {
    mix_up(images_);
    mix_up(clips_);
    if (labelled_) {
      for (const MediaFile& each : images_) inputs_.true_labels.push_back(each.label);
    }
    const auto unreadable = std::make_shared<std::size_t>(0);
    inputs_.unreadable = unreadable;
    inputs_.images = decoded(call_, std::move(images_), read_image, unreadable);
    inputs_.clips = decoded(
        call_, std::move(clips_),
        [&call = call_](const fs::path& file) { return read_clip(call, file, kMostSamples); },
        unreadable);
  }

  void read_tree(const fs::path& folder) {
    FolderReader reader(call_.context, folder);
    while (inputs_.texts.size() < kMostTexts && text_bytes_ < kMostTextBytes) {
      auto file = reader.next();
      if (!file) return;
      text_bytes_ += file->text.size();
      inputs_.texts.push_back(std::move(file->text));
    }
  }

  void read_folder(const fs::path& folder) {
    if (call_.args.chunks.tokens > 0) {
      read_tree(folder);
      return;
    }
    for (const InputFile& each : files_in(call_, folder, model_, labelled_)) {
      read(each, labelled_ ? folder_label(each.path, folder) : "");
    }
  }

  /// `folder` is the label that the file has by its place in a folder that was named, if any.
  void read(const InputFile& file, const std::string& folder) {
    if (has_arrays(file.path)) {
      if (inputs_.calls.size() < kMostCalls) inputs_.calls.push_back(read_call({file}, model_));
      return;
    }
    // Sniffing the content of a pipe would consume its first bytes.
    if (std::error_code ignored; fs::is_regular_file(file.path, ignored) && is_media(file.path)) {
      const bool by_itself = labelled_ && folder.empty();
      (is_audio_file(file.path) ? clips_ : images_)
          .push_back({file.path, by_itself ? folder_label(file.path, file.path) : folder});
      return;
    }
    TextReader reader(call_.context, file.path, call_.args.reader);
    while (inputs_.texts.size() < kMostTexts && text_bytes_ < kMostTextBytes) {
      auto text = reader.next();
      if (!text) return;
      if (labelled_) {
        const bool has_own = !trim(reader.label()).empty();
        if (!has_own && trim(*text).empty()) continue;
        inputs_.true_labels.push_back(has_own ? reader.label() : folder);
      }
      text_bytes_ += text->size();
      inputs_.texts.push_back(std::move(*text));
    }
  }

  const Invocation& call_;
  const Model& model_;
  bool labelled_ = call_.args.options.as<Gate>().max_accuracy_loss.has_value();
  RealInputs inputs_;
  std::size_t text_bytes_ = 0;
  std::vector<MediaFile> images_;
  std::vector<MediaFile> clips_;
};

/// The chunks of a random sample of `texts`.
Words sample_chunks(const Task& task, Words texts, const ChunkOptions& options) {
  constexpr std::size_t kEnough = 8192;
  constexpr std::size_t kMostOfOne = 256;  // So that one generated file is not the whole sample.
  std::ranges::shuffle(texts, std::mt19937());
  Words pieces;
  for (const std::string& text : texts) {
    const std::vector<Chunk> chunks = task.chunk(text, options);
    const std::size_t most = std::max(kMostOfOne, kEnough / texts.size());
    for (const Chunk& each : std::span(chunks).first(std::min(most, chunks.size()))) {
      pieces.push_back(text.substr(each.begin, each.end - each.begin));
    }
    if (pieces.size() >= kEnough) break;
  }
  return pieces;
}

}  // namespace

std::string module_fed_by(const std::string& value, const Words& modules) {
  const std::size_t equals = value.find('=');
  if (modules.size() < 2 || equals == std::string::npos || InputFile(value).name.empty()) return {};
  const std::string name = Model::module_name(value.substr(0, equals));
  return std::ranges::count(modules, name) > 0 ? name : "";
}

Tensor read_clip(const Invocation& call, const fs::path& file, std::size_t most_samples) {
  const auto samples = std::make_shared<const std::vector<float>>(
      AudioReader(call.context, file, call.args.raw_audio).read_all(most_samples));
  return Tensor::view(DataType::float32, {std::ssize(*samples)}, std::as_bytes(std::span(*samples)),
                      samples);
}

RealInputs read_inputs(const Invocation& call, const Model& model) {
  return InputReader(call, model).read_all();
}

Work read_work(const Invocation& call, const Model& model) {
  Work work{task_request(call, model), read_inputs(call, model)};
  if (call.args.chunks.tokens == 0) return work;
  if (work.inputs.texts.empty()) {
    throw Error(ErrorCode::invalid_argument, "`--chunk` is for embedding texts",
                "`--inputs` gives none", "pass a folder of text files, or leave it out");
  }
  TaskRequest request = work.request;
  request.inputs = {InputKind::text};
  request.only_times = true;
  work.inputs.texts = sample_chunks(*open_task(call.context.without_log(), model, request),
                                    std::move(work.inputs.texts), call.args.chunks);
  return work;
}

}  // namespace ortune::cli
