#pragma once

// How interrupts are counted, for the systems' handlers. Nothing outside this folder uses it.

#include <cstdint>
#include <string_view>

#include "ortune/context.h"

namespace ortune::cli {

/// A call into the model cannot be cut short, so stopping may take a while.
constexpr std::string_view kStoppingNotice = "\nstopping; press Ctrl-C again to quit at once\n";

enum class Interrupt {
  first,
  echo,  ///< `timeout` and wrapper scripts deliver one interrupt twice, in quick succession.
  second,
};

/// Must come before any count_interrupt.
void set_interrupt_token(const CancelToken& token);
/// The first one triggers the token. Safe to call from a signal handler.
Interrupt count_interrupt(int signal, std::int64_t now_ms);
/// The latest signal; 0 if none has come.
int received_signal();

}  // namespace ortune::cli
