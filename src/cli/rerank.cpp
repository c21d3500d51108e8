#include <fmt/format.h>

#include <chrono>

#include "cli/commands.h"
#include "cli/documents.h"
#include "cli/inputs.h"
#include "cli/platform/terminal.h"
#include "cli/text.h"
#include "cli/texts.h"
#include "ortune/reranker.h"

namespace ortune::cli {

Outcome rerank_command(const Invocation& call) {
  const Arguments& args = call.args;
  if (!args.query) {
    throw Error(ErrorCode::invalid_argument, "there is no query",
                "documents are scored against one", "pass `--query`");
  }
  Texts texts(call);
  const Model model = open_text_model(call);
  const Reranker reranker(call.context, model, RerankOptions::from(args.embed),
                          session_options(call, model));
  std::vector<std::string> documents;
  while (auto text = texts.next()) documents.push_back(std::move(*text));
  call.context.throw_if_cancelled();

  const auto start = std::chrono::steady_clock::now();
  EmbedStats stats;
  std::vector<Ranked> ranking = reranker.rank(*args.query, documents, &stats);
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  call.console.log(LogLevel::info,
                   fmt::format("ranked {} in {} s", count_texts(call, stats, reranker.max_tokens()),
                               format_number(time.count())));
  if (args.top) ranking.resize(std::min(ranking.size(), static_cast<std::size_t>(*args.top)));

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

}  // namespace ortune::cli
