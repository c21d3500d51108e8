#include "server/compression.h"

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <cstdlib>
#include <new>

#include "base/strings.h"

namespace ortune::server {
namespace {

using ZlibBuffer = std::array<char, 16'384>;

/// Runs `step` on the front of `input`, and appends at most a buffer's worth to `output`.
template <class Step>
int pump(z_stream& stream, std::string_view& input, std::string& output, std::size_t most,
         Step step) {
  ZlibBuffer buffer;
  const std::size_t given = std::min(input.size(), buffer.size());
  const std::size_t room = std::min(most, buffer.size());
  stream.next_in = reinterpret_cast<const Bytef*>(input.data());
  stream.avail_in = static_cast<uInt>(given);
  stream.next_out = reinterpret_cast<Bytef*>(buffer.data());
  stream.avail_out = static_cast<uInt>(room);
  const int status = step(&stream, given == input.size());
  if (status == Z_MEM_ERROR) throw std::bad_alloc();
  input.remove_prefix(given - stream.avail_in);
  output.append(buffer.data(), room - stream.avail_out);
  return status;
}

}  // namespace

Coding coding_named(std::string_view name) {
  const std::string lower = ascii_lower(trim(name));
  if (lower.empty() || lower == "identity") return Coding::identity;
  if (lower == "gzip" || lower == "x-gzip") return Coding::gzip;
  return lower == "deflate" ? Coding::deflate : Coding::unknown;
}

Coding preferred_coding(std::string_view accepted) {
  Coding best = Coding::identity;
  double highest = 0;
  for (const std::string& each : split(accepted, ',')) {
    const Coding coding = coding_named(each.substr(0, each.find(';')));
    const std::size_t at = each.find('=');
    const double rating = at == std::string::npos ? 1 : std::strtod(&each[at + 1], nullptr);
    if (coding != Coding::unknown && rating > highest) {
      best = coding;
      highest = rating;
    }
  }
  return best;
}

std::string compressed(std::string_view bytes, Coding coding) {
  constexpr int kUsualMemory = 8;
  z_stream stream{};
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + (coding == Coding::gzip ? 16 : 0),
                   kUsualMemory, Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
  const std::unique_ptr<z_stream, int (*)(z_stream*)> ending(&stream, deflateEnd);
  const auto step = [](z_stream* own, bool last) {
    return deflate(own, last ? Z_FINISH : Z_NO_FLUSH);
  };
  std::string output;
  while (pump(stream, bytes, output, SIZE_MAX, step) != Z_STREAM_END) {
  }
  return output;
}

BodyInflater::BodyInflater() : stream_(std::make_unique<z_stream>()) {
  constexpr int kEitherHeader = 32;
  if (inflateInit2(stream_.get(), MAX_WBITS + kEitherHeader) != Z_OK) throw std::bad_alloc();
}

BodyInflater::~BodyInflater() { inflateEnd(stream_.get()); }

BodyInflater::State BodyInflater::run(std::string& input, std::string& output, std::size_t most) {
  const auto step = [](z_stream* own, bool /*last*/) { return inflate(own, Z_NO_FLUSH); };
  const std::size_t full = output.size() + most;
  std::string_view rest = input;
  State state = State::working;
  while (state == State::working) {
    if (ended_ && rest.empty()) {
      state = State::done;
      break;
    }
    if (output.size() == full) break;
    if (ended_) inflateReset(stream_.get());  // gzip may have several members.
    const int status = pump(*stream_, rest, output, full - output.size(), step);
    ended_ = status == Z_STREAM_END;
    if (status != Z_OK && !ended_) state = status == Z_BUF_ERROR ? State::hungry : State::damaged;
  }
  input.erase(0, input.size() - rest.size());
  return state;
}

}  // namespace ortune::server
