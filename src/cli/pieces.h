#pragma once

#include <deque>
#include <optional>
#include <string>

#include "cli/documents.h"
#include "cli/texts.h"

namespace ortune::cli {

/// The texts that get a vector each: those of a command, or their chunks.
class Pieces {
 public:
  /// Without `chunks`, texts stay whole. `prepared` must outlive it.
  Pieces(Texts& texts, const Call& prepared, std::optional<ChunkOptions> chunks)
      : texts_(texts), prepared_(prepared), options_(chunks) {}

  /// Throws for a field of `--keep` whose name an output line has already.
  static void check_kept(const Words& fields, bool chunks);

  std::optional<std::string> next();
  /// Where the oldest piece came from that has not been asked about: an object, or null.
  Json take_origin();

 private:
  bool read_text();

  Texts& texts_;
  const Call& prepared_;
  std::optional<ChunkOptions> options_;
  std::size_t records_ = 0;
  std::deque<Json> origins_;

  // Of the text that is being cut.
  std::string text_;
  Json origin_;
  std::vector<Chunk> chunks_;
  std::size_t next_chunk_ = 0;
  std::size_t counted_bytes_ = 0;  ///< So many of its bytes are `counted_characters_`.
  std::size_t counted_characters_ = 0;
};

}  // namespace ortune::cli
