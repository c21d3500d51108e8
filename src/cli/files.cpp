#include "cli/files.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/platform/file.h"
#include "base/strings.h"
#include "ortune/audio_reader.h"
#include "ortune/error.h"
#include "ortune/image_reader.h"
#include "ortune/io.h"

namespace ortune::cli {
namespace {

namespace fs = std::filesystem;

std::string name_for(const InputFile& file, const std::vector<ValueInfo>& inputs) {
  if (!file.name.empty()) return file.name;
  const auto required = [](const ValueInfo& input) { return !input.optional; };
  std::string stem = file.path.stem().string();
  if (std::ranges::count(inputs, stem, &ValueInfo::name) > 0) return stem;
  if (std::ranges::count_if(inputs, required) == 1) {
    return std::ranges::find_if(inputs, required)->name;
  }
  throw Error(
      ErrorCode::invalid_input,
      fmt::format("cannot tell which input `{}` is for", file.path.string()),
      fmt::format("the model has {} inputs, and an .npy file has no name", inputs.size()),
      "pass `--inputs NAME=FILE.npy` for each, or one .npz file; `ortune inspect` lists them");
}

}  // namespace

InputFile::InputFile(const std::string& value) : path(value) {
  const std::size_t equals = value.find('=');
  std::error_code ignored;
  if (equals == std::string::npos || fs::exists(path, ignored)) return;
  name = value.substr(0, equals);
  path = value.substr(equals + 1);
}

bool has_arrays(const fs::path& path) {
  const std::string extension = ascii_lower(path.extension().string());
  return extension == ".npy" || extension == ".npz";
}

bool holds_vectors(const fs::path& path) {
  if (ascii_lower(path.extension().string()) != ".jsonl") return has_arrays(path);
  std::string start(4096, '\0');
  start.resize(platform::File::open(path).read(start));
  return start.starts_with(R"({"index":0)") &&
         (path.stem().extension() == ".origins" ||
          contains_any(start, {R"("embedding":[)", R"("vectors":[)", R"("indices":[)"}));
}

bool is_media(const fs::path& path) { return is_image_file(path) || is_audio_file(path); }

Tensors read_call(const std::vector<InputFile>& files, const Model& model) {
  const std::vector<ValueInfo>& inputs = model.info().inputs;
  Tensors call;
  for (const InputFile& file : files) {
    const auto named = std::ranges::find(
        inputs, file.name.empty() ? file.path.stem().string() : file.name, &ValueInfo::name);
    const bool for_one = named != inputs.end() && file.path.extension() != ".npz";
    Tensors arrays = read_arrays(file.path, for_one ? std::span(&*named, 1) : std::span(inputs));
    if (!file.name.empty() && arrays.size() != 1) {
      throw Error(ErrorCode::invalid_input,
                  fmt::format("cannot use `{}` as the input `{}`", file.path.string(), file.name),
                  fmt::format("it holds {} arrays", arrays.size()), "pass it without `NAME=`");
    }
    // `numpy.savez(file, array)` calls its array arr_0.
    if (arrays.size() == 1 && (arrays[0].name.empty() || !file.name.empty() ||
                               (arrays[0].name == "arr_0" && inputs.size() == 1))) {
      arrays[0].name = name_for(file, inputs);
    }
    call.insert(call.end(), arrays.begin(), arrays.end());
  }
  return call;
}

}  // namespace ortune::cli
