// What the APIs share in finding a request's model and reading its texts.

#include "server/apis.h"

#include <fmt/format.h>

#include <algorithm>

#include "tasks/list.h"

namespace ortune::server {
namespace {

bool suits(const TaskSpec& task, const std::optional<Purpose>& purpose) {
  return !purpose ||
         (takes(task, purpose->input) &&
          (purpose->results.empty() || std::ranges::count(purpose->results, task.result) > 0));
}

TokenizedText tokenized_text(const Json& given, const char* field, std::size_t most_tokens) {
  require(given.is_array() && !given.empty() && given.size() <= most_tokens,
          fmt::format("`{}` must hold strings, or lists of 1 to {} token ids; {}", field,
                      most_tokens, kSendText),
          field);
  return {token_ids(given, field), true};
}

}  // namespace

Models matching_models(const Incoming& in, const std::string& given,
                       const std::optional<Purpose>& purpose) {
  const std::string& name = in.model.empty() ? given : in.model;
  Models found;
  for (const auto& each : *in.models) {
    const ModelEntry& entry = each->entry;
    const std::string& source = entry.task->model().name();
    const bool named = name == entry.name || (purpose && name == entry.alias) ||
                       (source.starts_with("hf:") && (name == source || "hf:" + name == source));
    // A companion follows its model, and is no rival to it.
    const bool is_second = !found.empty() && found.back()->entry.name == entry.alias;
    if ((named || (name.empty() && purpose)) && suits(each->spec(), purpose) && !is_second) {
      found.push_back(each);
    }
  }
  return found;
}

Served& find_model(const Incoming& in, const std::string& given,
                   const std::optional<Purpose>& purpose) {
  const std::string& name = in.model.empty() ? given : in.model;
  const Models found = matching_models(in, name, purpose);
  if (found.empty()) {
    const auto task = std::ranges::find_if(
        all_tasks(), [&](const TaskSpec* each) { return suits(*each, purpose); });
    const bool is_one_task = purpose && purpose->results.size() == 1;
    throw Refusal(404,
                  fmt::format("there is no model `{:.100}`{}; /v1/models lists them", name,
                              is_one_task ? fmt::format(" for `{}`", (*task)->name)
                                          : std::string(purpose ? " for this route" : "")),
                  "model");
  }
  require(!name.empty() || found.size() == 1,
          "`model` is needed, since there are several; for a TEI client, add /models/NAME to the "
          "base URL",
          "model");
  in.found = found[0];
  if (!found[0]->loaded) throw Refusal(503, "the model is still loading");
  return *found[0];
}

HttpResponse about_model(const Incoming& in, HttpResponse response) {
  if (!in.found) return response;
  response.account.model = in.found->entry.name;
  if (in.found->loaded) response.headers.try_emplace(kFingerprintHeader, in.found->fingerprint());
  return response;
}

void check_count(std::size_t inputs, const Limits& limits, const char* field) {
  if (inputs > limits.inputs) {
    throw Refusal(413, fmt::format("a request may have {} inputs", limits.inputs), field);
  }
}

std::vector<std::int32_t> token_ids(const Json& list, const char* field) {
  const auto is_id = [](const Json& id) {
    return id.is_number_unsigned() && id.get<std::uint64_t>() <= INT32_MAX;
  };
  require(std::ranges::all_of(list, is_id), "a token id is not valid", field);
  return list.get<std::vector<std::int32_t>>();
}

std::vector<Item> embedding_items(const Json& input, const char* field, std::size_t most_tokens,
                                  const Limits& limits) {
  if (input.is_string()) return {Text{input.get<std::string>()}};
  require(input.is_array() && !input.empty(),
          fmt::format("`{}` must be a string, or a list that is not empty", field), field);
  if (input[0].is_number()) return {tokenized_text(input, field, most_tokens)};
  check_count(input.size(), limits, field);
  const bool texts = std::ranges::all_of(input, &Json::is_string);
  std::vector<Item> items;
  for (const Json& each : input) {
    items.push_back(texts ? Item(Text{each.get<std::string>()})
                          : tokenized_text(each, field, most_tokens));
  }
  return items;
}

}  // namespace ortune::server
