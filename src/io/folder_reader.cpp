#include "ortune/folder_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <vector>

#include "base/files.h"
#include "base/platform/file.h"
#include "base/strings.h"
#include "base/text_decoder.h"
#include "base/utf8.h"
#include "io/ignore_rules.h"
#include "io/npy_header.h"
#include "ortune/error.h"

namespace ortune {
namespace {

/// The nearest folder with a `.git`, or else `folder` itself.
fs::path repository_root(const fs::path& folder) {
  std::error_code ignored;
  for (fs::path above = folder; above.has_relative_path(); above = above.parent_path()) {
    if (fs::exists(above / ".git", ignored)) return above;
  }
  return folder;
}

}  // namespace

std::optional<std::string> read_source(const fs::path& path) {
  constexpr std::size_t kSniffed = 8000;  // As in git.
  constexpr std::size_t kLargest = std::size_t{16} << 20U;
  const auto file = platform::File::open(path);
  const ByteSource source = [&](std::span<char> buffer) { return file.read(buffer); };
  std::string text = read_bytes(source, kSniffed);
  if (TextDecoder(text).decode(text).find('\0') != std::string::npos) return std::nullopt;
  const std::string message = fmt::format("cannot read `{}` as one text", path.string());
  if (text.size() == kSniffed) text += read_bytes(source, kLargest);
  if (text.size() > kLargest) {
    throw Error(ErrorCode::invalid_input, message, "it is over 16 MB",
                "split it, or pass it as records");
  }
  text = decode_text(std::move(text));
  if (text.find('\0') != std::string::npos) return std::nullopt;
  if (const auto offset = find_invalid_utf8(text)) {
    throw Error(
        ErrorCode::invalid_input, message,
        fmt::format("line {} is not UTF-8",
                    std::ranges::count(std::string_view(text).substr(0, *offset), '\n') + 1),
        "save it as UTF-8, for example with `iconv -f CP1252 -t UTF-8`");
  }
  if (!contains(text, "\n")) std::ranges::replace(text, '\r', '\n');
  std::erase(text, '\r');
  return text;
}

struct FolderReader::Impl {
  /// One .gitignore, and how long the path of its folder is, with the last `/`.
  struct PlacedRules {
    IgnoreRules rules;
    std::size_t prefix;
  };

  /// A folder that is being read.
  struct OpenFolder {
    fs::path path;
    std::string from_root;           ///< With a `/` at its end, unless it is the root.
    std::vector<std::string> names;  ///< Those still to come, the next one last.
    std::size_t outer_rules;         ///< How many of the rules are from further out.
  };

  void add_rules(const fs::path& file, std::size_t prefix) {
    if (is_file(file)) rules.push_back({IgnoreRules(read_text_file(file)), prefix});
  }

  void open(const fs::path& path, std::string from_root) {
    OpenFolder folder{path, std::move(from_root), {}, rules.size()};
    std::error_code error;
    for (fs::directory_iterator entry(path, error), end; !error && entry != end;
         entry.increment(error)) {
      folder.names.push_back(entry->path().filename().string());
    }
    if (error) platform::throw_file_error("read", path, error);
    std::ranges::sort(folder.names, std::greater{});
    add_rules(path / ".gitignore", folder.from_root.size());
    folders.push_back(std::move(folder));
  }

  [[nodiscard]] bool is_ignored(std::string_view from_root, bool is_folder) const {
    for (const auto& [own, prefix] : std::views::reverse(rules)) {
      if (const auto verdict = own.ignores(from_root.substr(prefix), is_folder)) return *verdict;
    }
    return false;
  }

  /// Opens a folder, counts what is left out, or returns a file.
  std::optional<SourceFile> visit(const std::string& name) {
    const fs::path& folder = folders.back().path;
    const fs::path path = folder == "." ? fs::path(name) : folder / name;
    const std::string from_root = folders.back().from_root + name;
    std::error_code ignored;
    const fs::file_type type = fs::symlink_status(path, ignored).type();
    const bool is_folder = type == fs::file_type::directory;
    if (name.starts_with('.') || (!is_folder && type != fs::file_type::regular)) {
      ++counts.hidden;
    } else if (is_ignored(from_root, is_folder)) {
      ++counts.ignored;
    } else if (is_folder) {
      open(path, from_root + '/');
    } else if (!wanted || wanted(path)) {
      auto text = read_source(path);
      const bool is_blank = text && trim(*text).empty();
      if (text && !is_blank) {
        ++counts.read;
        return SourceFile{path, std::move(*text)};
      }
      ++(is_blank ? counts.blank : counts.binary);
    }
    return std::nullopt;
  }

  Context context;
  Filter wanted;
  std::vector<PlacedRules> rules;  ///< The later beat the earlier.
  std::vector<OpenFolder> folders;
  FolderCounts counts;
};

FolderReader::FolderReader(const Context& context, const fs::path& folder, Filter wanted)
    : impl_(std::make_shared<Impl>(Impl{context, std::move(wanted)})) {
  std::error_code error;
  const fs::path real = fs::canonical(folder, error);
  if (error) platform::throw_file_error("read", folder, error);
  fs::path above = repository_root(real);
  impl_->add_rules(above / ".git/info/exclude", 0);
  std::string from_root;
  for (const fs::path& name : real.lexically_relative(above)) {
    if (name == ".") break;
    impl_->add_rules(above / ".gitignore", from_root.size());
    from_root += name.string() + '/';
    above /= name;
  }
  impl_->open(folder, std::move(from_root));
}

std::optional<SourceFile> FolderReader::next() {
  constexpr std::size_t kMostWarnings = 10;
  while (!impl_->folders.empty()) {
    impl_->context.throw_if_cancelled();
    Impl::OpenFolder& folder = impl_->folders.back();
    if (folder.names.empty()) {
      impl_->rules.erase(impl_->rules.begin() + static_cast<std::ptrdiff_t>(folder.outer_rules),
                         impl_->rules.end());
      impl_->folders.pop_back();
      continue;
    }
    const std::string name = std::move(folder.names.back());
    folder.names.pop_back();
    try {
      if (auto file = impl_->visit(name)) return file;
    } catch (const Error& error) {
      impl_->context.log(
          ++impl_->counts.failed <= kMostWarnings ? LogLevel::warning : LogLevel::debug,
          fmt::format("{}: {}; it is left out", error.message(), error.cause()));
    }
  }
  return std::nullopt;
}

const FolderCounts& FolderReader::counts() const { return impl_->counts; }

}  // namespace ortune
