#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "ortune/embedder.h"

namespace ortune::cli {

/// The texts of `--text`, then those of each file; with neither, those of standard input.
class Texts {
 public:
  explicit Texts(const Invocation& call);
  std::optional<std::string> next();

 private:
  void open(const std::string& file) { reader_.emplace(call_.context, file, call_.args.reader); }

  const Invocation& call_;
  std::vector<std::string> files_;
  std::size_t next_text_ = 0;
  std::size_t next_file_ = 0;
  std::optional<TextReader> reader_;
};

/// Opens the model with ModelOptions::brief if all texts are on the command line.
Model open_text_model(const Invocation& call);

/// Warns of texts that were cut, and logs how many were `done`, such as `embedded`, and how fast.
/// Returns the same as members of the command's document.
Json report_texts(const Invocation& call, std::string_view done, const EmbedStats& stats,
                  std::size_t max_tokens, double seconds, std::string_view details = {});

}  // namespace ortune::cli
