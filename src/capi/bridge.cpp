#include "capi/bridge.h"

#include <fmt/format.h>

#include <optional>

ortune_result::ortune_result(ortune::Tensors outputs, std::string document)
    : json(std::move(document)), owned(std::move(outputs)) {
  for (const auto& [name, tensor] : owned) {
    std::span<const std::byte> bytes = tensor.bytes();
    if (tensor.type() == ortune::DataType::string) {
      std::vector<ortune_text>& texts = strings.emplace_back();
      for (const std::string& text : tensor.strings()) texts.push_back({text.data(), text.size()});
      bytes = std::as_bytes(std::span(texts));
    }
    tensors.push_back({name.c_str(), static_cast<std::int32_t>(tensor.type()),
                       tensor.shape().size(), tensor.shape().data(),
                       const_cast<std::byte*>(bytes.data()), bytes.size()});
  }
}

namespace ortune::capi {
namespace {

static_assert(static_cast<int>(ErrorCode::invalid_argument) + 1 == ORTUNE_INVALID_ARGUMENT &&
                  static_cast<int>(ErrorCode::network) + 1 == ORTUNE_NETWORK &&
                  static_cast<int>(ErrorCode::internal) + 1 == ORTUNE_INTERNAL,
              "the statuses are released: a new code goes last");

struct LastError {
  std::optional<Error> error;
  ortune_error view{ORTUNE_OK, "", "", ""};
};

LastError& last_error() {
  thread_local LastError last;
  return last;
}

Tensor tensor_of(const ortune_tensor& given) {
  const auto sizes = items_of(given.shape, given.rank, "a tensor's shape");
  Shape shape(sizes.begin(), sizes.end());
  const auto bytes = items_of(static_cast<std::byte*>(given.data), given.bytes, "a tensor's data");
  if (given.type == ORTUNE_STRING) {
    return Tensor::from_strings(
        strings_of(static_cast<const ortune_text*>(given.data), given.bytes / sizeof(ortune_text)),
        std::move(shape));
  }
  return Tensor::view(static_cast<DataType>(given.type), std::move(shape), bytes);
}

}  // namespace

ortune_status record_failure() noexcept {
  LastError& last = last_error();
  try {
    const Error& error = last.error.emplace(interop::current_error());
    last.view = {static_cast<ortune_status>(error.code()) + 1, error.message().c_str(),
                 error.cause().c_str(), error.hint().c_str()};
  } catch (...) {
    last.view = {ORTUNE_INTERNAL, "a failure cannot be described",
                 "memory ran out, or a callback threw", ""};
  }
  return last.view.status;
}

void reject_null(const char* name) {
  throw Error(ErrorCode::invalid_argument, fmt::format("{} is null", name), "this call needs it",
              "check the status of the call that was to make it");
}

void check_version(const void* given, std::size_t size, std::size_t known) {
  constexpr std::size_t kLargest = 4096;
  if (size < sizeof size || size > kLargest || size % sizeof size != 0) {
    throw Error(ErrorCode::invalid_argument, "a struct's `size` is not set",
                fmt::format("it is {}", size), "start the struct with ORTUNE_INIT()");
  }
  const auto newer =
      std::span(static_cast<const char*>(given), size).subspan(std::min(size, known));
  if (std::ranges::any_of(newer, [](char byte) { return byte != 0; })) {
    throw Error(ErrorCode::unsupported, "an option is from a newer release",
                "the program was built against a newer header than this library", "upgrade ortune");
  }
}

std::string string_of(ortune_text text) {
  const auto characters = items_of(text.data, text.size, "a text");
  return {characters.begin(), characters.end()};
}

std::vector<std::string> strings_of(const ortune_text* texts, std::size_t count) {
  std::vector<std::string> strings;
  for (const ortune_text& text : items_of(texts, count, "the list of texts")) {
    strings.push_back(string_of(text));
  }
  return strings;
}

Tensors tensors_of(const ortune_tensor* tensors, std::size_t count) {
  Tensors named;
  for (const ortune_tensor& each : items_of(tensors, count, "the list of tensors")) {
    named.push_back({std::string(text_or_empty(each.name)), tensor_of(each)});
  }
  return named;
}

OptionValues options_of(const ortune_load_options* given) {
  const ortune_load_options own = current(given);
  OptionValues options = more_options(own.more);
  for (const auto& [name, value] :
       {std::pair("runtime", own.runtime), std::pair("plan", own.plan),
        std::pair("accuracy", own.accuracy), std::pair("goal", own.goal)}) {
    if (value != nullptr) options = options.with(name, std::string(value));
  }
  std::vector<std::string> providers;
  for (const char* each : items_of(own.providers, own.provider_count, "the list of providers")) {
    providers.emplace_back(&required(each, "a provider"));
  }
  if (!providers.empty()) options = options.with("providers", providers);
  if (own.threads > 0) options = options.with("threads", integer_of(own.threads));
  return options;
}

}  // namespace ortune::capi

const ortune_error* ortune_last_error() { return &ortune::capi::last_error().view; }

const char* ortune_result_json(const ortune_result* result) {
  return result == nullptr ? "" : result->json.c_str();
}

const ortune_tensor* ortune_result_tensors(const ortune_result* result, size_t* count) {
  if (count != nullptr) *count = result == nullptr ? 0 : result->tensors.size();
  return result == nullptr ? nullptr : result->tensors.data();
}

void ortune_result_free(ortune_result* result) { delete result; }
