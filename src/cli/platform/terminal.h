#pragma once

#include <cstdio>

#include "ortune/context.h"

namespace ortune::cli {

/// On Windows, the first call also sets the console to UTF-8 and escape sequences, until exit.
bool is_terminal(std::FILE* stream);
/// The width of standard error's terminal.
int terminal_columns();

/// The first Ctrl-C or termination request triggers `token`; a second one ends the process.
void cancel_on_interrupt(const CancelToken& token);
/// For a server. From now on SIGHUP triggers `token`, and neither it nor the end of a pipe's reader
/// ends the process. Windows has no such signals.
void cancel_on_hangup(const CancelToken& token);
/// If an interrupt came, ends the process by it, so that a calling script stops too.
void exit_if_interrupted();

/// Lets the process have up to so many files and sockets open, and returns how many it may.
std::size_t allow_open_files(std::size_t wanted);

}  // namespace ortune::cli
