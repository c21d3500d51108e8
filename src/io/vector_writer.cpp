#include <fmt/format.h>
#include <fmt/ranges.h>

#include "io/npy_header.h"
#include "io/paths.h"
#include "ortune/io.h"

namespace ortune {

struct VectorWriter::Impl {
  explicit Impl(const std::filesystem::path& path)
      : is_npy(path != "-" && picks_format(path, ".npy", ".jsonl")), output(open_output(path)) {}

  void write_header(std::size_t dimensions) const {
    output.file().write(format_npy_header(
        {.size = sizeof(float),
         .shape = {static_cast<std::int64_t>(rows), static_cast<std::int64_t>(dimensions)}}));
  }

  bool is_npy;
  platform::AtomicFile output;
  std::size_t rows = 0;
};

VectorWriter::VectorWriter(const std::filesystem::path& path)
    : impl_(std::make_shared<Impl>(path)) {}

void VectorWriter::append(const Tensor& vectors, std::string_view members) {
  const auto values = vectors.data<float>();
  if (values.empty()) return;
  const auto dimensions = static_cast<std::size_t>(vectors.shape().at(1));
  if (impl_->is_npy) {
    if (impl_->rows == 0) impl_->write_header(dimensions);
    impl_->output.file().write(text_of(vectors.bytes()));
    impl_->rows += values.size() / dimensions;
    return;
  }
  for (std::size_t offset = 0; offset < values.size(); offset += dimensions) {
    impl_->output.file().write(fmt::format("{},\"embedding\":[{}]}}\n",
                                           line_opening(impl_->rows++, members),
                                           fmt::join(values.subspan(offset, dimensions), ",")));
  }
}

void VectorWriter::finish(std::size_t dimensions) {
  if (impl_->is_npy) {
    impl_->output.file().rewind();
    impl_->write_header(dimensions);
  }
  impl_->output.commit();
}

}  // namespace ortune
