#include "base/clock.h"
#include "cli/common_flags.h"
#include "cli/documents.h"
#include "cli/loading.h"
#include "cli/texts.h"
#include "tasks/rerank/options.h"

namespace ortune::cli {
namespace {

/// `top` is 0 if all documents are to be printed.
Outcome rerank_command(const Invocation& call, const int& top) {
  Texts texts(call);
  const Model model = open_text_model(call);
  const auto options = task_values(call, model).as<RerankTaskOptions>();
  if (!options.query) {
    throw Error(ErrorCode::invalid_argument, "there is no query",
                "documents are scored against one", "pass `--query`");
  }
  const Reranker reranker(call.context, model, options, session_options(call, model));
  Words documents;
  while (auto text = texts.next()) documents.push_back(std::move(*text));
  call.context.throw_if_cancelled();

  const Stopwatch watch;
  EmbedStats stats;
  std::vector<Ranked> ranking = reranker.rank(*options.query, documents, &stats);
  const Json counts = report_texts(call, "ranked", stats, reranker.max_tokens(), watch.seconds());
  if (top > 0 && top < std::ssize(ranking)) ranking.resize(top);

  const Json results = list_of(ranking, [&](const Ranked& each) {
    return Object(document(each))
        .add("truncated", each.truncated)
        .add("text", documents[each.index]);
  });
  if (!call.args.json) {
    for (const Json& result : results) call.console.print_line(result);
    return Outcome::done;
  }
  Json result = document_about(model, {{"fingerprint", reranker.fingerprint()}}, counts,
                               document(reranker.configuration()));
  result["results"] = results;
  call.console.print_json(result);
  return Outcome::done;
}

}  // namespace

void add_rerank(const Flags& program, Arguments& args) {
  const WithFlags top(rerank_command);
  const Flags command = add_model_command(
      program, args, {"rerank", "Order documents by how well they answer a query", top});
  command.count("--top", *top, "Print only this many of the best");
  add_text_inputs(command, args);
  add_session_flags(command, args);
  add_task_flags(command, args, "rerank");
}

}  // namespace ortune::cli
