#include "graph/not_a_model.h"

#include <fmt/format.h>

#include "base/strings.h"
#include "base/text_decoder.h"

namespace ortune {

std::optional<Error> failed_download(const std::string& message, std::string_view content) {
  const std::string start = decode_text(std::string(content.substr(0, 256)));
  if (start.starts_with("version https://git-lfs")) {
    return Error(ErrorCode::invalid_model, message, "it is a Git LFS pointer to the real file",
                 "run `git lfs pull` in its repository");
  }
  if (trim(start).starts_with('<') && start.find('\0') == std::string_view::npos) {
    return Error(ErrorCode::invalid_model, message, "it is a web page",
                 "download the file itself; for the Hub, pass `hf:owner/name` as the model");
  }
  return std::nullopt;
}

Error not_a_model(std::string_view name, std::string_view content) {
  const std::string message = fmt::format("`{}` is not an ONNX model", name);
  const auto error = [&](const char* cause, const char* hint) {
    return Error(ErrorCode::invalid_model, message, cause, hint);
  };
  constexpr const char* kFetchAgain = "download or copy the model again";
  constexpr const char* kExport =
      "convert its folder with `ortune convert FOLDER -o DIR`, or use `torch.onnx.export`";
  const auto has_at = [&](std::size_t offset, std::string_view magic) {
    return content.size() >= offset && content.substr(offset).starts_with(magic);
  };

  if (content.empty()) return error("the file is empty", kFetchAgain);
  if (auto failed = failed_download(message, content)) return std::move(*failed);
  if (content.starts_with("PK\x03\x04") || content.starts_with("\x80\x02")) {
    return error("it is a ZIP archive or a pickle, as PyTorch checkpoints are", kExport);
  }
  if (has_at(8, "{\"")) return error("it is a safetensors file, which holds weights only", kExport);
  if (content.starts_with("GGUF")) {
    return error("it is a GGUF file", "convert the original with `ortune convert MODEL -o DIR`");
  }
  if (has_at(4, "ORTM")) {
    return error("it is in ONNX Runtime's own .ort format", "pass the .onnx file it was made from");
  }
  // Exporters write field 1, the IR version, first.
  if (content.starts_with('\x08')) {
    return error("it starts like one, but is cut off or damaged", kFetchAgain);
  }
  return error("it holds no ONNX graph",
               "pass an .onnx file, a folder that has one, or `hf:owner/name`");
}

Error bad_tensor(std::string_view model, std::string_view tensor, std::string_view problem) {
  return {ErrorCode::invalid_model, fmt::format("`{}` is not a valid model", model),
          fmt::format("the tensor `{}` {}", tensor, problem),
          "export it again, with any external weights beside the graph"};
}

}  // namespace ortune
