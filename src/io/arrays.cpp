#include <fmt/format.h>

#include "base/files.h"
#include "base/named.h"
#include "base/platform/file.h"
#include "io/npy.h"
#include "io/paths.h"
#include "ortune/io.h"
#include "store/archive/archive.h"

namespace ortune {
namespace {

constexpr std::string_view kSuffix = ".npy";

DataType declared_type(std::span<const ValueInfo> inputs, std::string_view name) {
  if (const ValueInfo* input = find_named(inputs, name)) return input->type;
  return inputs.size() == 1 ? inputs[0].type : DataType::undefined;
}

Tensors read_npz(const std::filesystem::path& path, std::span<const ValueInfo> inputs) {
  Tensors arrays;
  // libarchive rejects a ZIP file that has only an end record, which NumPy writes for no arrays.
  constexpr std::uintmax_t kEmptySize = 22;
  if (size_of_file(path) == kEmptySize && read_file(path).starts_with("PK\x05\x06")) return arrays;
  ArchiveReader zip(path, ArchiveReader::Formats::zip);
  while (auto entry = zip.next()) {
    std::string& name = entry->name;
    if (!entry->is_file || name.starts_with("__MACOSX/")) continue;
    if (name.ends_with(kSuffix)) name.resize(name.size() - kSuffix.size());
    arrays.push_back({name, read_npy([&](std::span<char> buffer) { return zip.read(buffer); },
                                     fmt::format("`{}` in `{}`", name, path.string()),
                                     declared_type(inputs, name))});
  }
  return arrays;
}

}  // namespace

Tensors read_arrays(const std::filesystem::path& path, std::span<const ValueInfo> inputs) {
  const auto file = platform::File::open(path);
  std::string start = read_bytes([&](std::span<char> buffer) { return file.read(buffer); }, 2);
  if (start == "PK") return read_npz(path, inputs);
  const ByteSource rest = [&](std::span<char> buffer) {
    if (start.empty()) return file.read(buffer);
    const std::size_t length = start.copy(buffer.data(), buffer.size());
    start.erase(0, length);
    return length;
  };
  return {{"", read_npy(rest, fmt::format("`{}`", path.string()), declared_type(inputs, ""))}};
}

struct ArrayWriter::Impl {
  explicit Impl(const std::filesystem::path& path)
      : is_archive(picks_format(path, ".npz", ".npy")), output(path) {}

  bool is_archive;
  platform::AtomicFile output;
};

ArrayWriter::ArrayWriter(const std::filesystem::path& path) : impl_(std::make_shared<Impl>(path)) {}

void ArrayWriter::finish(const Tensors& arrays) {
  const platform::File& file = impl_->output.file();
  if (impl_->is_archive) {
    ZipWriter zip(file);
    for (const auto& [name, tensor] : arrays) {
      const NpyBytes bytes(tensor);
      zip.add(name + std::string(kSuffix), {bytes.header(), bytes.data()});
    }
    zip.finish();
  } else if (arrays.size() == 1) {
    const NpyBytes bytes(arrays[0].tensor);
    file.write(bytes.header());
    file.write(bytes.data());
  } else {
    throw Error(ErrorCode::invalid_argument, "an .npy file holds one array",
                fmt::format("the outputs are {}", quoted_list(names_of(arrays))),
                "write an .npz file, or pick one with `--output-name`");
  }
  impl_->output.commit();
}

}  // namespace ortune
