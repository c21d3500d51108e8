#include <fmt/format.h>

#include <chrono>
#include <filesystem>

#include "cli/commands.h"
#include "cli/documents.h"
#include "cli/files.h"
#include "cli/inputs.h"
#include "cli/platform/terminal.h"
#include "cli/text.h"

namespace ortune::cli {
namespace {

/// The texts of `--text`, then those of each file.
class Texts {
 public:
  explicit Texts(const Invocation& call) : call_(call), files_(call.args.inputs) {
    if (files_.empty() && call.args.texts.empty()) {
      if (is_terminal(stdin)) {
        throw Error(ErrorCode::invalid_argument, "there is nothing to embed",
                    "no file or text was given, and standard input is a terminal",
                    "pass a file with one text a line, `--text`, or `-` to type them");
      }
      files_ = {"-"};
    }
    // A mistake in the last name should not show up only after all the others are done. Pipes are
    // left alone, since opening one twice would lose its content.
    for (const std::string& file : files_) {
      std::error_code ignored;
      if (file != "-" && !std::filesystem::is_other(file, ignored)) open(file);
    }
    reader_.reset();
  }

  std::optional<std::string> next() {
    if (next_text_ < call_.args.texts.size()) return call_.args.texts[next_text_++];
    while (true) {
      if (auto text = reader_ ? reader_->next() : std::nullopt) return text;
      if (next_file_ == files_.size()) return std::nullopt;
      open(files_[next_file_++]);
    }
  }

 private:
  void open(const std::string& file) { reader_.emplace(call_.context, file, call_.args.reader); }

  const Invocation& call_;
  std::vector<std::string> files_;
  std::size_t next_text_ = 0;
  std::size_t next_file_ = 0;
  std::optional<TextReader> reader_;
};

void append_rows(const Tensor& vectors, Json& rows) {
  const auto dimensions = static_cast<std::size_t>(vectors.shape()[1]);
  for (std::size_t i = 0; const float value : vectors.data<float>()) {
    if (i++ % dimensions == 0) rows.push_back(Json::array());
    rows.back().push_back(shortest(value));
  }
}

void log_summary(const Invocation& call, const Embedder& embedder, const EmbedStats& stats,
                 double seconds) {
  const std::string texts =
      fmt::format("{} text{}", format_count(stats.texts), stats.texts == 1 ? "" : "s");
  if (stats.truncated > 0) {
    call.console.log(LogLevel::warning,
                     fmt::format("{} of {} {} truncated to {} tokens (`--max-tokens`)",
                                 format_count(stats.truncated), texts,
                                 stats.truncated == 1 ? "was" : "were", embedder.max_tokens()));
  }
  call.console.log(
      LogLevel::info,
      fmt::format("embedded {} in {} s ({} a second); {} pooling, {} dimensions", texts,
                  format_number(seconds), format_number(static_cast<double>(stats.texts) / seconds),
                  to_string(embedder.pooling()), embedder.dimensions()));
}

}  // namespace

Outcome embed_command(const Invocation& call) {
  const Arguments& args = call.args;
  const bool to_file = !args.output.empty() && args.output != "-";
  Texts texts(call);
  if (to_file) check_output(args.output, args.inputs);
  std::optional<VectorWriter> writer;
  if (to_file || !args.json) writer.emplace(to_file ? args.output : "-");
  const Model model = Model::open(call.context, args.model, args.model_options);
  const Embedder embedder(call.context, model, args.embed, session_options(call, model));

  Json rows = Json::array();
  const auto start = std::chrono::steady_clock::now();
  const EmbedStats stats = embedder.stream([&] { return texts.next(); },
                                           [&](const Tensor& vectors) {
                                             if (writer) {
                                               writer->append(vectors);
                                             } else {
                                               append_rows(vectors, rows);
                                             }
                                           });
  // Ctrl-C also ends the program that feeds a pipe, which looks like the end of the input.
  call.context.throw_if_cancelled();
  if (writer) writer->finish(embedder.dimensions());
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;

  log_summary(call, embedder, stats, time.count());
  if (!args.json) return Outcome::done;
  Json result{{"model", document(model)},
              {"output", to_file ? Json(args.output) : Json()},
              {"texts", stats.texts},
              {"tokens", stats.tokens},
              {"truncated", stats.truncated},
              {"dimensions", embedder.dimensions()},
              {"pooling", to_string(embedder.pooling())},
              {"normalize", embedder.normalizes()},
              {"max_tokens", embedder.max_tokens()},
              {"seconds", time.count()},
              {"fingerprint", embedder.fingerprint()}};
  result.update(document(embedder.configuration()));
  if (!writer) result["embeddings"] = std::move(rows);
  call.console.print_json(result);
  return Outcome::done;
}

}  // namespace ortune::cli
