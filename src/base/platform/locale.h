#pragma once

namespace ortune::platform {

/// Makes this thread's character set UTF-8 while it lives, for C libraries that convert names
/// through the locale.
class Utf8Locale {
 public:
  Utf8Locale();
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;
  ~Utf8Locale();

 private:
  void* previous_ = nullptr;
};

}  // namespace ortune::platform
