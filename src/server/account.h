#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace ortune::server {

/// What a model did for a request. Times are in seconds, and unset if they were not measured.
struct Account {
  std::string model;  ///< As the server names it. Empty if the request did not get that far.
  std::size_t inputs = 0;
  std::size_t tokens = 0;
  std::size_t truncated = 0;      ///< Texts.
  std::optional<double> prepare;  ///< Parsing and tokenizing.
  std::optional<double> queue;    ///< Until its first batch began.
  std::optional<double> compute;  ///< From then on, until its last batch ended.
};

/// A request that has been answered. None of its text is the client's.
struct Answered {
  std::string_view id;
  std::string_view method;  ///< `GET`, `HEAD`, `POST` or `other`.
  std::string_view route;   ///< As in the table of routes. Empty if there is none.
  int status = 0;
  double read = 0;     ///< Seconds from the end of its head to the end of its body.
  double seconds = 0;  ///< From there to its response.
  const Account& account;
};

}  // namespace ortune::server
