#include "cli/result_lines.h"

namespace ortune::cli {

ResultLines::ResultLines(const Invocation& call) : call_(call) {
  if (call.args.has_output_file()) file_.emplace(call.args.output);
}

void ResultLines::add(Json entry, bool failed) {
  if (call_.args.json && !file_) {
    results_.push_back(std::move(entry));
  } else if (file_ && !failed) {
    file_->file().write(interop::serialised(entry) + '\n');
  } else if (!failed) {
    call_.console.print_line(entry);
  }
}

void ResultLines::finish(const Model& model, const LoadedTask& loaded, const Call& prepared,
                         const Json& summary) {
  // Ctrl-C also ends the program that feeds a pipe, which looks like the end of the input.
  call_.context.throw_if_cancelled();
  if (file_) file_->commit();
  if (!call_.args.json) return;
  Json result = document_about(model,
                               {{"output", file_ ? Json(call_.args.output) : Json()},
                                {"fingerprint", prepared.fingerprint()}},
                               summary, document(loaded.configuration()));
  if (!file_) result["results"] = std::move(results_);
  call_.console.print_json(result);
}

}  // namespace ortune::cli
