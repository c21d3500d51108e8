#pragma once

// Files of texts, arrays and vectors. These live in a library of their own (`ortune::io`), so that
// a program that only runs models loads no archive code.

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "ortune/context.h"
#include "ortune/export.h"
#include "ortune/graph_info.h"
#include "ortune/tensor.h"

namespace ortune {

/// Reads an `.npz` file, or an `.npy` file, whose one array has an empty name.
///
/// NumPy stores the types it lacks (bfloat16, 8-bit floats, 4-bit integers, ...) as untyped bytes.
/// Such an array takes the type of the entry of `inputs` with its name, or of the only entry.
ORTUNE_API Tensors read_arrays(const std::filesystem::path& path,
                               std::span<const ValueInfo> inputs = {});

/// A file that appears, whole, only when finished. Dropped earlier, it leaves nothing behind and
/// an older file untouched. Opening checks that the path can be written.
class ORTUNE_API ArrayWriter {
 public:
  /// `path` ends in `.npz`, or in `.npy` for a single array.
  explicit ArrayWriter(const std::filesystem::path& path);
  void finish(const Tensors& arrays);

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

/// Writes vectors as they come, with ArrayWriter's guarantee.
class ORTUNE_API VectorWriter {
 public:
  /// `path` ends in `.npy` or `.jsonl`. `-` is JSON Lines on standard output.
  explicit VectorWriter(const std::filesystem::path& path);
  /// Takes float32 `[rows, dimensions]`.
  void append(const Tensor& vectors);
  /// `dimensions` gives the shape of a file with no rows.
  void finish(std::size_t dimensions);

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

/// A whole text file of up to 16 MB, as UTF-8.
ORTUNE_API std::string load_text(const std::filesystem::path& path);
/// Replaces the file in one step.
ORTUNE_API void write_text(const std::filesystem::path& path, std::string_view text);

enum class TextFormat {
  text,   ///< One text a line. A blank line is an empty text.
  jsonl,  ///< One JSON string or object a line. Blank lines are passed over.
  csv,    ///< A header row, then rows separated by commas, semicolons or tabs.
  tabs,   ///< A header row, then rows separated by tabs, in which a quote is just a character.
};

struct TextReaderOptions {
  /// Unset: by the file's extension, or else JSON Lines if it starts like them, or else text.
  std::optional<TextFormat> format;
  /// The member or column that holds the text. Empty: `text`. With a field, a file whose extension
  /// says nothing is read as JSON Lines.
  std::string field;
};

/// Reads texts one by one, from UTF-8 or what a byte-order mark names, plain or in gzip.
class ORTUNE_API TextReader {
 public:
  /// `-` is standard input.
  TextReader(const Context& context, const std::filesystem::path& path,
             const TextReaderOptions& options = {});
  /// Nothing at the end. Errors name the file and the line.
  std::optional<std::string> next();

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace ortune
