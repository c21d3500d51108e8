#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "ortune/embedder.h"
#include "ortune/folder_reader.h"
#include "tasks/task.h"

namespace ortune::cli {

/// For a command that takes a file as one text.
struct WholeFiles {
  bool named_too = false;  ///< Not only the files in folders.
  Words outputs;  ///< These are not read, and nor are earlier vectors or the standard streams.
};

/// The texts of `--text`, then those of each file; with neither, those of standard input.
class Texts {
 public:
  /// Without `whole`, a folder is an error.
  explicit Texts(const Invocation& call, std::optional<WholeFiles> whole = {});
  std::optional<std::string> next();

  // Of the text that next() gave last. Each is empty if it does not apply.
  [[nodiscard]] const std::filesystem::path& whole_file() const { return whole_file_; }
  [[nodiscard]] std::string kept() const { return reader_ ? reader_->kept() : ""; }

  [[nodiscard]] bool has_whole_files() const;
  /// Logs what was left out of folders, and returns the counts for the command's document.
  [[nodiscard]] Json report_folders() const;

 private:
  /// Returns the file's text if that is all of it.
  std::optional<std::string> open(const std::string& file);
  void close_folder(const std::string& name);

  const Invocation& call_;
  std::optional<WholeFiles> whole_;
  std::vector<std::string> files_;
  std::size_t next_text_ = 0;
  std::size_t next_file_ = 0;
  std::optional<TextReader> reader_;
  std::optional<FolderReader> folder_;
  std::filesystem::path whole_file_;
  std::optional<FolderCounts> counts_;  ///< Of the folders that are done.
};

/// Opens the model with ModelOptions::brief if all texts are on the command line.
Model open_text_model(const Invocation& call);

/// Warns of texts that were cut, and logs how many were `done`, such as `embedded`, and how fast.
/// Returns the same as members of the command's document.
Json report_texts(const Invocation& call, std::string_view done, const EmbedStats& stats,
                  std::size_t max_tokens, double seconds, std::string_view details = {});

}  // namespace ortune::cli
