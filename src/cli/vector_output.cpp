#include "cli/vector_output.h"

#include "base/files.h"
#include "cli/files.h"
#include "cli/outputs.h"
#include "tasks/lists.h"

namespace ortune::cli {

std::string VectorOutput::origins_file(const Arguments& args) {
  std::filesystem::path path = args.output;
  return has_arrays(path) ? path.replace_extension(".origins.jsonl").string() : "";
}

VectorOutput::VectorOutput(const Invocation& call, const LoadedTask& loaded, bool has_origins)
    : call_(call),
      width_(loaded.width()),
      in_arrays_(!origins_file(call.args).empty()),
      has_origins_(has_origins) {
  const Arguments& args = call.args;
  if (args.json && !args.has_output_file()) return;
  const std::string path = args.has_output_file() ? args.output : "-";
  if (const ResultKind kind = loaded.task().spec().result; is_list(kind)) {
    Tensors arrays = joined_arrays(kind, {}, width_);
    arrays.pop_back();  // The writer makes the offsets.
    lists_.emplace(path, arrays);
  } else {
    vectors_.emplace(path);
  }
  // The origins of an earlier run must not outlive their vectors.
  if (!in_arrays_ || (!has_origins && !is_file(origins_file(args)))) return;
  check_outputs(args, {origins_file(args)});
  origins_file_.emplace(origins_file(args));
}

void VectorOutput::add(const Result& result, const Json& origin) {
  const std::size_t index = count_++;
  if (origins_file_) {
    Json line{{"index", index}};
    if (!origin.empty()) line.update(origin);
    origins_file_->file().write(interop::serialised(line) + '\n');
  }
  const std::string members = origin.empty() || in_arrays_ ? "" : interop::serialised(origin);
  const auto* dense = std::get_if<Embedding>(&result);
  if (vectors_ && dense != nullptr) {
    vectors_->append(Tensor::view(*dense, {1, std::ssize(*dense)}), members);
  } else if (lists_) {
    lists_->append(arrays_of(result), members);
  } else {
    embeddings_.push_back(document(result));
    if (!origin.is_null()) origins_.push_back(origin);
  }
}

Json VectorOutput::finish() {
  // Ctrl-C also ends the program that feeds a pipe, which looks like the end of the input.
  call_.context.throw_if_cancelled();
  if (vectors_) vectors_->finish(width_);
  if (lists_) lists_->finish();
  Json members = Json::object();
  if (origins_file_) {
    origins_file_->commit();
    members["origins_file"] = origins_file(call_.args);
    call_.console.log(LogLevel::info,
                      "wrote where each row is from to " + origins_file(call_.args));
  }
  if (!vectors_ && !lists_) members["embeddings"] = std::move(embeddings_);
  if (!origins_.empty()) members["origins"] = std::move(origins_);
  return members;
}

}  // namespace ortune::cli
