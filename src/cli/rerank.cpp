#include <fmt/format.h>

#include <chrono>

#include "cli/common_flags.h"
#include "cli/documents.h"
#include "cli/loading.h"
#include "cli/platform/terminal.h"
#include "cli/text.h"
#include "cli/texts.h"
#include "tasks/rerank/options.h"

namespace ortune::cli {
namespace {

struct RerankFlags {
  int top = std::numeric_limits<int>::max();
};

Outcome rerank_command(const Invocation& call, const RerankFlags& own) {
  const Arguments& args = call.args;
  const Model model = open_text_model(call);
  const auto options = task_values(call, model).as<RerankTaskOptions>();
  if (!options.query) {
    throw Error(ErrorCode::invalid_argument, "there is no query",
                "documents are scored against one", "pass `--query`");
  }
  Texts texts(call);
  const Reranker reranker(call.context, model, options, session_options(call, model));
  std::vector<std::string> documents;
  while (auto text = texts.next()) documents.push_back(std::move(*text));
  call.context.throw_if_cancelled();

  const auto start = std::chrono::steady_clock::now();
  EmbedStats stats;
  std::vector<Ranked> ranking = reranker.rank(*options.query, documents, &stats);
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  call.console.log(LogLevel::info,
                   fmt::format("ranked {} in {} s", count_texts(call, stats, reranker.max_tokens()),
                               format_number(time.count())));
  ranking.resize(std::min(ranking.size(), static_cast<std::size_t>(own.top)));

  const Json results = list_of(ranking, [&](const Ranked& each) {
    return Json{{"index", each.index},
                {"score", shortest(each.score)},
                {"logit", shortest(each.logit)},
                {"truncated", each.truncated},
                {"text", documents[each.index]}};
  });
  if (!args.json) {
    // Escaping all but ASCII keeps a terminal from obeying a document.
    for (const Json& result : results) {
      call.console.print(result.dump(-1, ' ', is_terminal(stdout)) + '\n');
    }
    return Outcome::done;
  }
  Json result{{"model", document(model)},
              {"texts", stats.texts},
              {"tokens", stats.tokens},
              {"truncated", stats.truncated},
              {"max_tokens", reranker.max_tokens()},
              {"seconds", time.count()},
              {"fingerprint", reranker.fingerprint()}};
  result.update(document(reranker.configuration()));
  result["results"] = results;
  call.console.print_json(result);
  return Outcome::done;
}

}  // namespace

void add_rerank(const Flags& program, Arguments& args) {
  const WithFlags own(rerank_command);
  const Flags command = add_model_command(
      program, args, {"rerank", "Order documents by how well they answer a query", own});
  command.count("--top", own->top, "Print only this many of the best");
  add_text_inputs(command, args);
  add_session_flags(command, args);
  add_task_flags(command, args, "rerank");
}

}  // namespace ortune::cli
