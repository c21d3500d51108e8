#include <fmt/format.h>
#include <fmt/ranges.h>

#include <random>

#include "base/files.h"
#include "io/npy_header.h"
#include "io/paths.h"
#include "ortune/io.h"
#include "store/archive/archive.h"

namespace ortune {
namespace {

std::string json_list(const Tensor& array) {
  if (array.shape().size() == 1) {
    return array.type() == DataType::float32
               ? fmt::format("[{}]", fmt::join(array.data<float>(), ","))
               : fmt::format("[{}]", fmt::join(array.data<std::int32_t>(), ","));
  }
  std::string rows;
  for (std::int64_t row = 0; row < array.shape()[0]; ++row) {
    rows +=
        fmt::format("{}[{}]", row > 0 ? "," : "", fmt::join(array.rows(row, 1).data<float>(), ","));
  }
  return '[' + rows + ']';
}

}  // namespace

struct ListWriter::Impl {
  /// An array of an .npz file, whose header cannot be written until its length is known.
  struct SpooledArray {
    SpooledArray(const fs::path& folder, const NamedTensor& first)
        : name(first.name),
          path(folder / first.name),
          file(platform::File::append(path)),
          header{.kind = is_floating(first.tensor.type()) ? 'f' : 'i',
                 .size = static_cast<std::size_t>(bit_width(first.tensor.type())) / 8,
                 .shape = first.tensor.shape()} {
      header.shape.at(0) = 0;
    }

    void append(const Tensor& rows) {
      file.write(text_of(rows.bytes()));
      header.shape[0] += rows.shape().at(0);
    }

    std::string name;
    fs::path path;
    platform::File file;
    NpyHeader header;
  };

  explicit Impl(const fs::path& path)
      : is_archive(path != "-" && picks_format(path, ".npz", ".jsonl")), output(open_output(path)) {
    // The system's temporary folder may be too small for an index.
    if (is_archive) {
      scratch.emplace(hidden_sibling(path, fmt::format(".{}.partial", std::random_device()())));
    }
  }

  /// The last array is the offsets.
  void mark_end() {
    spooled.back().append(Tensor::view(std::span(spooled[0].header.shape).first(1), {1}));
  }

  bool is_archive;
  platform::AtomicFile output;
  std::optional<ScratchFolder> scratch;
  std::vector<SpooledArray> spooled;
  std::size_t items = 0;
};

ListWriter::ListWriter(const fs::path& path, const Tensors& like)
    : impl_(std::make_shared<Impl>(path)) {
  if (!impl_->scratch) return;
  for (const NamedTensor& each : like) impl_->spooled.emplace_back(impl_->scratch->path(), each);
  impl_->spooled.emplace_back(impl_->scratch->path(),
                              NamedTensor{"offsets", Tensor(DataType::int64, {1})});
  impl_->mark_end();
}

void ListWriter::append(const Tensors& arrays, std::string_view members) {
  if (impl_->scratch) {
    for (std::size_t i = 0; i < arrays.size(); ++i) impl_->spooled.at(i).append(arrays[i].tensor);
    impl_->mark_end();
    return;
  }
  std::string line = line_opening(impl_->items++, members);
  for (const auto& [name, array] : arrays) {
    line += fmt::format(",\"{}\":{}", name, json_list(array));
  }
  impl_->output.file().write(line + "}\n");
}

void ListWriter::finish() {
  if (impl_->scratch) {
    ZipWriter zip(impl_->output.file());
    for (const Impl::SpooledArray& each : impl_->spooled) {
      const std::string header = format_npy_header(each.header);
      zip.begin(each.name + ".npy", header.size() + each.file.size());
      zip.write(header);
      for_each_chunk(each.path, [&](std::string_view chunk) { zip.write(chunk); });
    }
    zip.finish();
  }
  impl_->output.commit();
}

}  // namespace ortune
