#include "store/fetch/http.h"

#include <curl/curl.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cmath>
#include <exception>
#include <memory>
#include <random>
#include <thread>
#include <utility>

#include "base/files.h"
#include "base/platform/system.h"
#include "base/strings.h"
#include "ortune/error.h"
#include "ortune/version.h"

namespace ortune {
namespace {

constexpr long kPartialContent = 206;
constexpr long kRangeNotSatisfiable = 416;

/// One request, on a connection of its own.
class Attempt {
 public:
  Attempt(const std::string& url, const std::string& token, const HttpBody& body)
      : body_(body), offset_(body.size()) {
    set(CURLOPT_URL, url.c_str());
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    set(CURLOPT_REDIR_PROTOCOLS_STR, url.starts_with("https:") ? "https" : "http,https");
    set(CURLOPT_FOLLOWLOCATION, 1L);
    set(CURLOPT_MAXREDIRS, 10L);
    set(CURLOPT_USERAGENT, fmt::format("ortune/{}", version()).c_str());
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_CONNECTTIMEOUT, 15L);
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(CURLOPT_LOW_SPEED_TIME, stall_seconds());
    set(CURLOPT_ERRORBUFFER, error_.data());
    set(CURLOPT_WRITEFUNCTION, &Attempt::on_data);
    set(CURLOPT_WRITEDATA, this);
    if (offset_ > 0) set(CURLOPT_RANGE, fmt::format("{}-", offset_).c_str());
    if (!token.empty()) {
      set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
      set(CURLOPT_XOAUTH2_BEARER, token.c_str());
    }
    use_environment(url);
  }

  CURLcode perform() {
    const CURLcode code = curl_easy_perform(curl_.get());
    if (failure_) std::rethrow_exception(failure_);
    return code;
  }

  [[nodiscard]] long status() const { return info<long>(CURLINFO_RESPONSE_CODE); }
  [[nodiscard]] bool accepted() const { return status() == kHttpOk || status() == kPartialContent; }
  /// Seconds to wait. Instead of Retry-After, the Hub sends `RateLimit: "api";r=0;t=55`.
  [[nodiscard]] double retry_after() const {
    constexpr std::string_view kSpent = "r=0;t=";
    const std::string limit = header("RateLimit");
    if (const std::size_t at = limit.find(kSpent); at != std::string::npos) {
      unsigned seconds = 0;
      std::from_chars(limit.data() + at + kSpent.size(), limit.data() + limit.size(), seconds);
      return seconds + 1.0;
    }
    return static_cast<double>(info<curl_off_t>(CURLINFO_RETRY_AFTER));
  }
  [[nodiscard]] std::string header(const char* name) const {
    curl_header* found = nullptr;
    const auto code = curl_easy_header(curl_.get(), name, 0, CURLH_HEADER, -1, &found);
    return code == CURLHE_OK ? found->value : "";
  }
  [[nodiscard]] std::string next_page() const {
    const std::string link = header("Link");
    const std::size_t end = link.find(">; rel=\"next\"");
    const std::size_t start = link.rfind('<', end) + 1;
    return end == std::string::npos ? "" : link.substr(start, end - start);
  }

  [[nodiscard]] std::string describe(CURLcode code) const {
    if (code == CURLE_OK) return fmt::format("the server answered HTTP {}", status());
    return error_[0] != '\0' ? error_.data() : curl_easy_strerror(code);
  }

 private:
  template <class Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(curl_.get(), option, value);
  }

  template <class Value>
  [[nodiscard]] Value info(CURLINFO what) const {
    Value value{};
    curl_easy_getinfo(curl_.get(), what, &value);
    return value;
  }

  static long stall_seconds() {
    const std::string limit = platform::get_variable("HF_HUB_DOWNLOAD_TIMEOUT").value_or("");
    return parse_integer<long>(limit).value_or(30);
  }

  /// The CA bundle to use, or nullopt for libcurl's default. That default path may not exist when
  /// libcurl comes from a wheel that was built on another distribution.
  static std::optional<std::string> certificates() {
    for (const char* name : {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"}) {
      if (auto bundle = platform::get_variable(name)) return bundle;
    }
    const char* built_in = curl_version_info(CURLVERSION_NOW)->cainfo;
    if (built_in == nullptr || is_file(built_in)) return std::nullopt;
    for (const char* file :
         {"/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
      if (is_file(file)) return file;
    }
    return std::nullopt;
  }

  /// libcurl reads the other proxy variables by itself, and none of the CA ones.
  void use_environment(const std::string& url) {
    if (const auto bundle = certificates()) {
      set(CURLOPT_CAINFO, bundle->c_str());
      set(CURLOPT_PROXY_CAINFO, bundle->c_str());
    }
    if (const auto folder = platform::get_variable("SSL_CERT_DIR")) {
      set(CURLOPT_CAPATH, folder->c_str());
    }
    const auto proxy = platform::get_variable("HTTP_PROXY");
    if (proxy && url.starts_with("http:") && !platform::get_variable("http_proxy")) {
      set(CURLOPT_PROXY, proxy->c_str());
    }
  }

  static std::size_t on_data(const char* data, std::size_t /*one*/, std::size_t size, void* self) {
    auto& attempt = *static_cast<Attempt*>(self);
    if (!attempt.accepted()) return size;
    try {
      // A server that ignores the range sends everything again.
      if (std::exchange(attempt.offset_, 0) > 0 && attempt.status() == kHttpOk) {
        attempt.body_.clear();
      }
      attempt.body_.append({data, size});
      return size;
    } catch (...) {
      attempt.failure_ = std::current_exception();
      return 0;
    }
  }

  std::array<char, CURL_ERROR_SIZE> error_{};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl_{curl_easy_init(), curl_easy_cleanup};
  const HttpBody& body_;
  std::uint64_t offset_;
  std::exception_ptr failure_;
};

bool is_transient(long status) {
  return status == 408 || status == kRangeNotSatisfiable || status == 429 || status >= 500;
}

/// How many consecutive attempts may fail with this code without receiving any data.
int most_attempts(CURLcode code) {
  switch (code) {
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_URL_MALFORMAT:
    case CURLE_TOO_MANY_REDIRECTS:
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE: return 1;
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_OPERATION_TIMEDOUT: return 3;
    default: return 6;
  }
}

const char* hint_for(CURLcode code) {
  if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE) {
    return "if a proxy inspects TLS, point SSL_CERT_FILE at its certificate";
  }
  return "check the address, the connection and HTTPS_PROXY, then run again";
}

double backoff_seconds(int failures, double asked) {
  constexpr double kLongest = 60;
  std::random_device random;
  const double jitter = std::uniform_real_distribution(1.0, 1.5)(random);
  return std::min(std::max(std::ldexp(0.125, failures) * jitter, asked), kLongest);
}

}  // namespace

TextResponse http_get(const Context& context, const std::string& url, const std::string& token,
                      const HttpBody& body) {
  std::uint64_t furthest = body.size();
  for (int failures = 0;;) {
    Attempt attempt(url, token, body);
    const CURLcode code = attempt.perform();
    if (code == CURLE_OK && attempt.accepted()) {
      return {.status = kHttpOk, .next = attempt.next_page()};
    }
    if (code == CURLE_OK && !is_transient(attempt.status())) {
      return {.status = static_cast<int>(attempt.status()),
              .refusal = attempt.header("X-Error-Code")};
    }
    if (attempt.status() == kRangeNotSatisfiable) body.clear();

    failures = body.size() > furthest ? 1 : failures + 1;
    furthest = std::max(furthest, body.size());
    if (failures >= most_attempts(code)) {
      throw Error(ErrorCode::network, fmt::format("cannot download {}", without_credentials(url)),
                  attempt.describe(code), hint_for(code));
    }
    const double pause = backoff_seconds(failures, attempt.retry_after());
    context.log(pause < 1 ? LogLevel::debug : LogLevel::info,
                fmt::format("{}; trying again in {:.1f} s", attempt.describe(code), pause));
    std::this_thread::sleep_for(std::chrono::duration<double>(pause));
  }
}

}  // namespace ortune
