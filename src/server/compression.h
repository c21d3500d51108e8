#pragma once

// HTTP's content codings `gzip` and `deflate`.

#include <memory>
#include <string>
#include <string_view>

struct z_stream_s;  // NOLINT(readability-identifier-naming): it is zlib's.

namespace ortune::server {

enum class Coding { identity, gzip, deflate, unknown };

/// From the value of Content-Encoding.
Coding coding_named(std::string_view name);
/// The one that the value of Accept-Encoding rates highest.
Coding preferred_coding(std::string_view accepted);

/// `coding` is gzip or deflate.
std::string compressed(std::string_view bytes, Coding coding);

/// Decompresses either coding, a bounded piece at a time.
class BodyInflater {
 public:
  enum class State {
    working,  ///< It has more to give.
    hungry,   ///< It has used its input up, in the middle of a stream.
    done,     ///< It has used its input up, at the end of a stream.
    damaged,
  };

  BodyInflater();
  BodyInflater(const BodyInflater&) = delete;
  BodyInflater& operator=(const BodyInflater&) = delete;
  ~BodyInflater();

  /// Takes bytes off the front of `input`, and appends at most `most` to `output`.
  State run(std::string& input, std::string& output, std::size_t most);

 private:
  std::unique_ptr<z_stream_s> stream_;
  bool ended_ = false;
};

}  // namespace ortune::server
