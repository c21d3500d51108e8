#include "tasks/text/chunks.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/strings.h"
#include "base/utf8.h"
#include "ortune/error.h"

namespace ortune {
namespace {

/// A line with its ending, or a part of one that is too long.
struct LinePiece {
  std::size_t begin;
  std::size_t end;
  std::size_t line;
  std::size_t tokens;  ///< Alone, and without the model's own.
};

class Chunker {
 public:
  Chunker(std::string_view text, const ChunkOptions& options, const CountTokens& count)
      : text_(text), options_(options), count_(count), own_tokens_(count.whole({})) {
    // A character may take a token for each of its bytes, and one for the start of a word.
    constexpr std::size_t kLeastRoom = 5;
    if (options.tokens < own_tokens_ + kLeastRoom) {
      throw Error(ErrorCode::invalid_argument,
                  fmt::format("cannot cut chunks of {} tokens", options.tokens),
                  fmt::format("the prompt and the special tokens take {} of them", own_tokens_),
                  fmt::format("use {} or more", own_tokens_ + kLeastRoom));
    }
    if (options.overlap > room() / 2) {
      throw Error(ErrorCode::invalid_argument,
                  fmt::format("chunks cannot overlap by {} tokens", options.overlap),
                  fmt::format("each has room for {}, and half of that must be new", room()),
                  fmt::format("use {} or fewer", room() / 2));
    }
  }

  std::vector<Chunk> cut() && {
    for (std::size_t begin = 0, line = 1; begin < text_.size(); ++line) {
      const std::size_t end = std::min(text_.find('\n', begin), text_.size() - 1) + 1;
      add_pieces(begin, end, line);
      begin = end;
    }
    std::vector<Chunk> chunks;
    for (std::size_t first = 0, fresh = 0; fresh < pieces_.size();) {
      const std::size_t end = end_of_chunk(first, fresh);
      if (!trim(text_of(chunk_of(fresh, end))).empty()) chunks.push_back(chunk_of(first, end));
      const std::size_t before = std::exchange(first, fresh = end);
      for (std::size_t shared = 0; options_.overlap > 0 && first > before + 1; --first) {
        shared += pieces_[first - 1].tokens;
        if (shared > options_.overlap) break;
      }
    }
    return chunks;
  }

 private:
  [[nodiscard]] std::size_t room() const { return options_.tokens - own_tokens_; }

  [[nodiscard]] std::string_view text_of(const Chunk& chunk) const {
    return text_.substr(chunk.begin, chunk.end - chunk.begin);
  }

  /// Halves what is too long, at a space if there is one near the middle, until it is short enough
  /// to fill chunks well.
  void add_pieces(std::size_t begin, std::size_t end, std::size_t line, bool is_part = false) {
    constexpr std::size_t kPartsAChunk = 8;
    const std::string_view piece = text_.substr(begin, end - begin);
    std::size_t tokens = count_.bare(piece);
    // One that may be a chunk by itself must fit with the prompt, too.
    if (tokens > room() / 2) {
      tokens = std::max(tokens + own_tokens_, count_.whole(piece)) - own_tokens_;
    }
    std::size_t middle = piece.size() / 2;
    const std::size_t space = piece.find(' ', middle);
    const bool at_space = space < piece.size() - (piece.size() / 8) && space > 0;
    if (at_space) middle = space;
    const auto is_in_character = [&](std::size_t at) {
      return at < piece.size() && continues_character(piece[at]);
    };
    while (middle > 0 && is_in_character(middle)) --middle;
    // The first character may be more than half.
    while (middle == 0 || is_in_character(middle)) ++middle;
    const std::size_t most = is_part && at_space ? room() / kPartsAChunk : room();
    if (tokens <= most || middle == piece.size()) {
      pieces_.push_back({begin, end, line, tokens});
      return;
    }
    add_pieces(begin, begin + middle, line, true);
    add_pieces(begin + middle, end, line, true);
  }

  [[nodiscard]] Chunk chunk_of(std::size_t first, std::size_t end) const {
    Chunk chunk{pieces_[first].begin, pieces_[end - 1].end, pieces_[first].line,
                pieces_[end - 1].line};
    for (const char ending : {'\n', '\r'}) chunk.end -= text_of(chunk).ends_with(ending) ? 1 : 0;
    return chunk;
  }

  /// How bad a place the start of a piece is for a cut. The best is a paragraph that is not
  /// indented, which in source code is most often the next definition.
  [[nodiscard]] std::size_t cost_of_cut(std::size_t at) const {
    constexpr std::size_t kInParagraph = 1000;
    const auto piece = [&](std::size_t i) {
      return text_.substr(pieces_[i].begin, pieces_[i].end - pieces_[i].begin);
    };
    if (pieces_[at].line == pieces_[at - 1].line) return kInParagraph + 1;
    if (!trim(piece(at - 1)).empty() || trim(piece(at)).empty()) return kInParagraph;
    return std::min(piece(at).find_first_not_of(" \t"), kInParagraph);
  }

  /// The pieces from `first` to `fresh` are in the chunk before. It drops some if it must.
  std::size_t end_of_chunk(std::size_t& first, std::size_t fresh) const {
    std::size_t tokens = 0;
    for (std::size_t i = first; i <= fresh; ++i) tokens += pieces_[i].tokens;
    while (tokens > room() && first < fresh) tokens -= pieces_[first++].tokens;
    std::size_t end = fresh + 1;
    std::size_t best = 0;
    for (; end < pieces_.size(); ++end) {
      if (tokens >= room() * 2 / 3 && (best == 0 || cost_of_cut(end) <= cost_of_cut(best))) {
        best = end;
      }
      tokens += pieces_[end].tokens;
      if (tokens > room()) break;
    }
    if (end < pieces_.size() && best > 0) end = best;
    // Tokens can merge across pieces, so their sum is only an estimate.
    while (end - first > 1 && count_.whole(text_of(chunk_of(first, end))) > options_.tokens) {
      if (end > fresh + 1) {
        --end;
      } else {
        ++first;
      }
    }
    return end;
  }

  std::string_view text_;
  ChunkOptions options_;
  const CountTokens& count_;
  std::size_t own_tokens_;
  std::vector<LinePiece> pieces_;
};

}  // namespace

std::vector<Chunk> cut_into_chunks(std::string_view text, const ChunkOptions& options,
                                   const CountTokens& count) {
  return Chunker(text, options, count).cut();
}

}  // namespace ortune
