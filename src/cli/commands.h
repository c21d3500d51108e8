#pragma once

#include <memory>

#include "cli/arguments.h"
#include "cli/console.h"
#include "ortune/context.h"

namespace ortune::cli {

struct Invocation {
  /// Prints the command's result: its document with `--json`, and its text otherwise.
  void print_result(const Json& document, std::string_view text) const {
    args.json ? console.print_json(document) : console.print(text);
  }

  const Arguments& args;
  const Context& context;
  Console& console;
};

/// A command's function together with the values of the flags that it alone has. Copies share them.
template <class Own>
class WithFlags {
 public:
  explicit WithFlags(Outcome (*run)(const Invocation&, const Own&)) : run_(run) {}

  Own& operator*() const { return *own_; }
  Own* operator->() const { return own_.get(); }
  Outcome operator()(const Invocation& call) const { return run_(call, *own_); }

 private:
  Outcome (*run_)(const Invocation&, const Own&);
  std::shared_ptr<Own> own_ = std::make_shared<Own>();
};

// Each declares a command and its flags. It is defined in the file that runs the command.
void add_tune(const Flags& program, Arguments& args);
void add_embed(const Flags& program, Arguments& args);
void add_rerank(const Flags& program, Arguments& args);
void add_classify(const Flags& program, Arguments& args);
void add_detect(const Flags& program, Arguments& args);
void add_transcribe(const Flags& program, Arguments& args);
void add_run(const Flags& program, Arguments& args);
void add_explain(const Flags& program, Arguments& args);
void add_bench(const Flags& program, Arguments& args);
void add_serve(const Flags& program, Arguments& args);
void add_convert(const Flags& program, Arguments& args);
void add_export(const Flags& program, Arguments& args);
void add_bundle(const Flags& program, Arguments& args);
void add_inspect(const Flags& program, Arguments& args);
void add_doctor(const Flags& program, Arguments& args);
void add_providers(const Flags& program, Arguments& args);
void add_runtime(const Flags& program, Arguments& args);
void add_runtime_update(const Flags& runtime, Arguments& args);
void add_plan(const Flags& program, Arguments& args);
void add_cache(const Flags& program, Arguments& args);

}  // namespace ortune::cli
