#include "cli/pieces.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/utf8.h"

namespace ortune::cli {

void Pieces::check_kept(const Words& fields, bool chunks) {
  Words own{"index", "embedding", "vectors", "indices", "values"};
  if (chunks) own.insert(own.end(), {"record", "start_line", "end_line", "start", "end"});
  const auto taken = std::ranges::find_first_of(fields, own);
  if (taken == fields.end()) return;
  throw Error(ErrorCode::invalid_argument, fmt::format("cannot keep the field `{}`", *taken),
              "an output line has a member of that name itself", "rename the field in the input");
}

bool Pieces::read_text() {
  auto text = texts_.next();
  if (!text) return false;
  text_ = std::move(*text);
  origin_ = texts_.kept().empty() ? Json() : Json::parse(texts_.kept());
  if (const auto& file = texts_.whole_file(); !file.empty()) {
    origin_ = {{"file", file.generic_string()}};
  } else if (options_) {
    origin_["record"] = records_++;
  }
  next_chunk_ = counted_bytes_ = counted_characters_ = 0;
  if (options_) {
    chunks_ = prepared_.chunk(text_, *options_);
    if (chunks_.empty()) chunks_.emplace_back();  // No record is lost for being blank.
    return true;
  }
  const bool ends_line = !texts_.whole_file().empty() && text_.ends_with('\n');
  const std::string_view lines =
      std::string_view(text_).substr(0, text_.size() - (ends_line ? 1 : 0));
  chunks_ = {{.end = lines.size(),
              .end_line = static_cast<std::size_t>(std::ranges::count(lines, '\n')) + 1}};
  return true;
}

std::optional<std::string> Pieces::next() {
  while (next_chunk_ == chunks_.size()) {
    if (!read_text()) return std::nullopt;
  }
  const Chunk& chunk = chunks_[next_chunk_++];
  std::string piece = text_.substr(chunk.begin, chunk.end - chunk.begin);
  Json& origin = origins_.emplace_back(origin_);
  const bool of_file = !texts_.whole_file().empty();
  if (of_file || options_) {
    origin.update({{"start_line", chunk.start_line}, {"end_line", chunk.end_line}});
  }
  if (!of_file && options_) {
    // A record is often one long line.
    counted_characters_ += count_characters(
        std::string_view(text_).substr(counted_bytes_, chunk.begin - counted_bytes_));
    counted_bytes_ = chunk.begin;
    origin.update(
        {{"start", counted_characters_}, {"end", counted_characters_ + count_characters(piece)}});
  }
  return piece;
}

Json Pieces::take_origin() {
  Json origin = std::move(origins_.front());
  origins_.pop_front();
  return origin;
}

}  // namespace ortune::cli
