#include "io/record_reader.h"
#include "ortune/io.h"

namespace ortune {

struct TextReader::Impl : RecordReader {
  using RecordReader::RecordReader;
};

TextReader::TextReader(const Context& context, const std::filesystem::path& path,
                       const TextReaderOptions& options)
    : impl_(std::make_shared<Impl>(context, chunks_of(context, path), path, options)) {}

std::optional<std::string> TextReader::next() { return impl_->next(); }

}  // namespace ortune
