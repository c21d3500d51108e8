#pragma once

// Reads and writes files of texts, arrays and vectors. This is a separate library (`ortune::io`),
// so a program that only runs models loads no archive code.

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ortune/context.h"
#include "ortune/export.h"
#include "ortune/graph_info.h"
#include "ortune/tensor.h"

namespace ortune {

/// Reads an `.npz` or `.npy` file. The single array of an `.npy` file gets an empty name.
///
/// NumPy stores the types it lacks (bfloat16, 8-bit floats, 4-bit integers, ...) as untyped bytes.
/// Such an array gets its type from the entry of `inputs` with the same name, or the only entry.
ORTUNE_API Tensors read_arrays(const std::filesystem::path& path,
                               std::span<const ValueInfo> inputs = {});

/// Writes arrays to a file, which appears atomically in finish(). If the writer is destroyed before
/// that, any existing file is unchanged. The constructor checks that the path is writable.
class ORTUNE_API ArrayWriter {
 public:
  /// `path` ends in `.npz`, or in `.npy` for a single array.
  explicit ArrayWriter(const std::filesystem::path& path);
  void finish(const Tensors& arrays);

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

/// Writes vectors as they arrive. Like ArrayWriter, it creates the file atomically in finish().
class ORTUNE_API VectorWriter {
 public:
  /// `path` ends in `.npy` or `.jsonl`. `-` is JSON Lines on standard output.
  explicit VectorWriter(const std::filesystem::path& path);
  /// Takes float32 `[rows, dimensions]`. `members` is empty, or a JSON object on one line whose
  /// members each line of JSON Lines gets too.
  void append(const Tensor& vectors, std::string_view members = {});
  /// Completes the file. `dimensions` sets its shape if no rows were written.
  void finish(std::size_t dimensions);

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

/// Writes arrays whose length differs from item to item, such as token vectors, in constant memory.
/// An .npz file has each array of all items end to end, and `offsets`: where each item starts, and
/// where the last ends. Like ArrayWriter, it creates the file atomically in finish().
class ORTUNE_API ListWriter {
 public:
  /// `path` ends in `.npz` or `.jsonl`, or is `-`. Every item has the arrays of `like`, which are
  /// float32 with one or two axes, or int32 with one.
  ListWriter(const std::filesystem::path& path, const Tensors& like);
  /// Takes one item's arrays, which have as many rows as each other. `members` is as in
  /// VectorWriter.
  void append(const Tensors& arrays, std::string_view members = {});
  void finish();

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

/// Reads a text file of up to 16 MB, and converts it to UTF-8.
ORTUNE_API std::string load_text(const std::filesystem::path& path);
/// Replaces the file atomically.
ORTUNE_API void write_text(const std::filesystem::path& path, std::string_view text);

enum class TextFormat {
  text,   ///< One text per line. A blank line is an empty text.
  jsonl,  ///< One JSON string or object per line. Blank lines are skipped.
  csv,    ///< A header row, then rows separated by commas, semicolons or tabs.
  tabs,   ///< A header row, then tab-separated rows. Quotes have no special meaning.
};

struct TextReaderOptions {
  /// If unset, the extension decides. Failing that, the format is JSON Lines if the first line
  /// looks like JSON, and plain text otherwise.
  std::optional<TextFormat> format;
  /// The JSON member or column that holds the text; `text` by default. If it is set, a file with an
  /// unknown extension is read as JSON Lines.
  std::string field;
  std::vector<std::string> keep;  ///< The members or columns for TextReader::kept().
};

/// Reads texts one by one from a plain or gzip file, in UTF-8 or the encoding of a byte-order mark.
class ORTUNE_API TextReader {
 public:
  /// `-` is standard input.
  TextReader(const Context& context, const std::filesystem::path& path,
             const TextReaderOptions& options = {});
  /// Returns nullopt at the end. Errors name the file and the line.
  std::optional<std::string> next();
  /// The member or column `label` of the record that next() returned last. It is empty if there is
  /// none, or if it is a JSON array or object.
  [[nodiscard]] const std::string& label() const;
  /// That record's fields of TextReaderOptions::keep, as a JSON object; empty if that is. A cell is
  /// a string, and a missing member is null.
  [[nodiscard]] std::string kept() const;

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace ortune
