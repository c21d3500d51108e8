#include "store/archive/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>
#include <zlib.h>

#include <utility>
#include <vector>

#include "base/platform/locale.h"
#include "ortune/error.h"

namespace ortune {
namespace {

std::string error_text(archive* source) {
  const char* text = archive_error_string(source);
  return text != nullptr ? text : "it ends too early";
}

}  // namespace

ArchiveReader::ArchiveReader(const std::filesystem::path& path, Formats formats)
    : path_(path),
      file_(platform::File::open(path)),
      archive_(archive_read_new(), archive_read_free) {
  // The streaming ZIP reader would not notice an archive that is truncated between two files.
  archive_read_support_format_zip_seekable(archive_.get());
  if (formats == Formats::any) {
    archive_read_support_format_tar(archive_.get());
    archive_read_support_filter_gzip(archive_.get());
    archive_read_support_filter_xz(archive_.get());
    archive_read_support_filter_zstd(archive_.get());
  }
  const platform::Utf8Locale names;
  if (archive_read_open_fd(archive_.get(), file_.handle(), 1U << 16U) != ARCHIVE_OK) fail();
  if (archive_filter_code(archive_.get(), 0) == ARCHIVE_FILTER_GZIP) check_gzip();
}

// libarchive skips gzip's checksum, so damage that still inflates would go unnoticed.
void ArchiveReader::check_gzip() const {
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(path_.string().c_str(), "rb"),
                                                           gzclose);
  std::vector<char> buffer(std::size_t{1} << 18U);
  while (gzread(file.get(), buffer.data(), static_cast<unsigned>(buffer.size())) > 0) {
  }
  int status = Z_ERRNO;
  gzerror(file.get(), &status);
  if (status != Z_OK) fail(status == Z_BUF_ERROR ? "it ends too early" : "its checksum is wrong");
}

std::optional<ArchiveEntry> ArchiveReader::next() {
  const platform::Utf8Locale names;
  archive_entry* entry = nullptr;
  const int status = archive_read_next_header(archive_.get(), &entry);
  if (status == ARCHIVE_EOF) return std::nullopt;
  if (status < ARCHIVE_WARN || status == ARCHIVE_RETRY ||
      archive_entry_pathname(entry) == nullptr) {
    fail();
  }
  const char* hard = archive_entry_hardlink(entry);
  const char* link = hard != nullptr ? hard : archive_entry_symlink(entry);
  return ArchiveEntry{.name = archive_entry_pathname(entry),
                      .is_file = link == nullptr && archive_entry_filetype(entry) == AE_IFREG,
                      .link = link != nullptr ? link : "",
                      .hard_link = hard != nullptr};
}

std::size_t ArchiveReader::read(std::span<char> buffer) {
  const la_ssize_t length = archive_read_data(archive_.get(), buffer.data(), buffer.size());
  if (length < 0) fail();
  return static_cast<std::size_t>(length);
}

void ArchiveReader::fail(std::string cause) const {
  throw Error(ErrorCode::invalid_input, fmt::format("`{}` is damaged or cut off", path_.string()),
              cause.empty() ? error_text(archive_.get()) : std::move(cause),
              "save or copy the file again");
}

ZipWriter::ZipWriter(const platform::File& file)
    : file_(file), archive_(archive_write_new(), archive_write_free) {
  const auto write = [](archive*, void* self, const void* data, std::size_t size) -> la_ssize_t {
    auto& writer = *static_cast<ZipWriter*>(self);
    try {
      writer.file_.write({static_cast<const char*>(data), size});
      return static_cast<la_ssize_t>(size);
    } catch (...) {
      writer.failure_ = std::current_exception();
      return -1;
    }
  };
  const platform::Utf8Locale names;
  archive_write_set_format_zip(archive_.get());
  archive_write_zip_set_compression_store(archive_.get());
  archive_write_set_bytes_per_block(archive_.get(), 0);
  check(archive_write_open(archive_.get(), this, nullptr, write, nullptr) == ARCHIVE_OK);
}

void ZipWriter::add(const std::string& name, std::initializer_list<std::string_view> parts) {
  std::size_t size = 0;
  for (const std::string_view part : parts) size += part.size();
  begin(name, size);
  for (const std::string_view part : parts) write(part);
}

void ZipWriter::begin(const std::string& name, std::uint64_t size) {
  const platform::Utf8Locale names;
  const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(),
                                                                            archive_entry_free);
  archive_entry_set_pathname(entry.get(), name.c_str());
  archive_entry_set_size(entry.get(), static_cast<la_int64_t>(size));
  archive_entry_set_mode(entry.get(), AE_IFREG | 0644U);
  check(archive_write_header(archive_.get(), entry.get()) >= ARCHIVE_WARN);
}

void ZipWriter::write(std::string_view bytes) {
  while (!bytes.empty()) {
    // libarchive's checksum takes 32-bit lengths.
    const std::string_view piece = bytes.substr(0, std::size_t{1} << 28U);
    check(archive_write_data(archive_.get(), piece.data(), piece.size()) == std::ssize(piece));
    bytes.remove_prefix(piece.size());
  }
}

void ZipWriter::finish() { check(archive_write_close(archive_.get()) == ARCHIVE_OK); }

void ZipWriter::check(bool success) const {
  if (failure_) std::rethrow_exception(failure_);
  if (!success) {
    throw Error(ErrorCode::io, "cannot write the archive", error_text(archive_.get()),
                "write the arrays one by one, as .npy files");
  }
}

}  // namespace ortune
