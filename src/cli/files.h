#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "ortune/model.h"
#include "ortune/tensor.h"

namespace ortune::cli {

/// The value of `--inputs`: `PATH` or `NAME=PATH`.
struct InputFile {
  explicit InputFile(const std::string& value);

  std::string name;
  std::filesystem::path path;
};

/// Whether it holds NumPy arrays, going by its name.
bool has_arrays(const std::filesystem::path& path);

/// Whether it is NumPy arrays, or JSON Lines that `embed` has written.
bool holds_vectors(const std::filesystem::path& path);

/// Whether it is a picture or a recording.
bool is_media(const std::filesystem::path& path);

/// The arrays of all `files` as one call. An array without a name goes to the model's only input,
/// or else to the one that its file is named after.
Tensors read_call(const std::vector<InputFile>& files, const Model& model);

}  // namespace ortune::cli
