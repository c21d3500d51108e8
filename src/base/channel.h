#pragma once

#include <optional>
#include <string>

#include "base/json.h"
#include "ortune/error.h"
#include "ortune/tensor.h"

namespace ortune {

// The library and ortune-worker exchange length-prefixed CBOR messages. Unlike JSON, CBOR can carry
// raw tensor bytes and paths that are not UTF-8.

std::string encode_message(const Json& message);
/// Takes the first message out of `received`, if all of it has arrived.
std::optional<Json> take_message(std::string& received);

Json to_message(const Error& error);
Error error_from(const Json& message);

Json to_message(std::string_view bytes);
std::string_view bytes_from(const Json& message);

Json to_message(const std::vector<Tensors>& calls);
std::vector<Tensors> calls_from(const Json& message);

}  // namespace ortune
