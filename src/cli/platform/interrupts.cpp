#include "cli/platform/interrupts.h"

#include <atomic>

namespace ortune::cli {
namespace {

std::atomic<const CancelToken*> token_to_cancel = nullptr;
std::atomic<int> latest_signal = 0;
std::atomic<std::int64_t> first_at_ms = -1;

}  // namespace

void set_interrupt_token(const CancelToken& token) {
  // Never freed: a signal may come at any time until the process is gone.
  token_to_cancel = new CancelToken(token);
}

Interrupt count_interrupt(int signal, std::int64_t now_ms) {
  constexpr std::int64_t kEchoMs = 300;
  latest_signal = signal;
  if (std::int64_t first = -1; !first_at_ms.compare_exchange_strong(first, now_ms)) {
    return now_ms - first > kEchoMs ? Interrupt::second : Interrupt::echo;
  }
  token_to_cancel.load()->cancel();
  return Interrupt::first;
}

int received_signal() { return latest_signal; }

}  // namespace ortune::cli
