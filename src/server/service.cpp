#include "server/service.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/strings.h"
#include "ortune/audio_reader.h"
#include "ortune/image_reader.h"

namespace ortune::server {
namespace {

/// Fills in the options that the user did not set, according to how the task forms batches.
BatcherOptions queue_options(BatcherOptions options, Batching batching, const Settings& settings) {
  constexpr std::size_t kUsualRows = 32;
  constexpr std::size_t kQueryTokens = 32;
  std::size_t rows = std::max<std::size_t>(kUsualRows, settings.batch);
  options.streams = settings.streams;
  if (batching == Batching::tokens) {
    // A batch is as many tokens as the model takes in one call, or as 32 queries have. A longer
    // one would be no faster, and other requests would wait for it.
    rows = std::max({rows, options.max_batch, settings.batch_tokens / kQueryTokens});
    options.max_cost = rows * kQueryTokens;
  } else if (batching == Batching::steps) {
    // A file's size says little about its length, so each has a thread, and the task merges their
    // utterances. The spare ones read the next clips.
    options.max_batch = 1;
    constexpr std::size_t kMostThreads = 1024;
    options.streams = std::min((options.streams * decoded_together(settings)) + 2, kMostThreads);
  }
  if (options.max_batch == 0) options.max_batch = rows;
  return options;
}

/// A picture costs one call of the model, and one more for each 256 KiB to decode.
std::size_t cost_of(const EncodedFile& file) {
  constexpr std::size_t kBytesOfACall = 256U << 10U;
  return file.kind == InputKind::picture ? 1 + (file.bytes.size() / kBytesOfACall)
                                         : file.bytes.size();
}

/// The item refers to `file`. Reading audio stops as soon as the client has gone.
Item decode_file(const Context& context, const EncodedFile& file, const CancelToken& gone) {
  static constexpr std::size_t kMostSamples = std::size_t{3} * 3600 * kSampleRate;
  if (file.kind == InputKind::picture) return Picture{decode_image(bytes_of(file.bytes))};
  const AudioSource audio = [reader = AudioReader(context, bytes_of(file.bytes), "the file"), gone,
                             read = std::size_t{0}](std::span<float> samples) mutable {
    if (gone.cancelled()) throw Error(ErrorCode::cancelled, "the client has gone");
    const std::size_t count = reader(samples);
    read += count;
    if (read > kMostSamples) {
      throw Error(ErrorCode::invalid_input, "the audio is over 3 hours long");
    }
    return count;
  };
  return AudioStream{[audio] { return AudioSource(audio); }};
}

/// Accepts the values of `input_type` that Voyage, NVIDIA and Cohere use.
std::string_view kind_of_text(const std::string& input_type) {
  if (input_type == "query" || input_type == "search_query") return "query";
  require(input_type == "document" || input_type == "passage" || input_type == "search_document",
          "`input_type` must be query or document; `prompt_name` chooses any other prompt",
          "input_type");
  return "document";
}

}  // namespace

bool takes(const TaskSpec& task, InputKind kind) {
  return std::ranges::count(task.inputs, kind) > 0;
}

Words parameters_of(const TaskSpec& task) {
  Words names;
  if (task.result == ResultKind::detections) names = {"threshold", "max_overlap", "max_objects"};
  if (!takes(task, InputKind::text)) return names;
  if (task.result == ResultKind::embedding) names = {"dimensions"};
  if (is_vector(task.result)) names.insert(names.end(), {"input_type", "prompt_name"});
  if (task.result == ResultKind::score) names = {"instruction"};
  names.emplace_back("truncate");
  return names;
}

std::size_t bytes_of_result(const Result& result) {
  struct Size {
    std::size_t operator()(const Embedding& of) const { return of.size() * sizeof(float); }
    std::size_t operator()(const Ranked& of) const { return sizeof of; }
    std::size_t operator()(const Predictions& of) const { return of.size() * sizeof(Prediction); }
    // The segments repeat the text.
    std::size_t operator()(const Transcript& of) const {
      return (2 * of.text.size()) + (of.words ? 2 * of.words->size() * sizeof(Word) : 0);
    }
    std::size_t operator()(const Tensors& of) const { return memory_of(of); }
    std::size_t operator()(const TokenVectors& of) const { return of.vectors.bytes().size(); }
    std::size_t operator()(const SparseVector& of) const {
      return 2 * of.values.size() * sizeof(float);
    }
    std::size_t operator()(const Detections& of) const { return of.size() * sizeof(Detection); }
  };
  return std::visit(Size(), result);
}

/// A query in the queue. Its rows share batches with those of other queries.
class Service::ItemRequest final : public QueuedRequest {
 public:
  ItemRequest(Service& service, Query query, const CancelToken& gone, Done done)
      : service_(service),
        files_(std::move(query.files)),
        on_segment_(std::move(query.on_segment)),
        choice_(service.cached_choice(query.parameters)),
        gone_(gone),
        done_(std::move(done)) {
    for (const EncodedFile& file : files_) row_costs.push_back(cost_of(file));
    for (Item& item : query.items) {
      if (Text* text = std::get_if<Text>(&item)) text->keeps_end = query.keeps_end;
      add_text(std::move(item), query.field);
    }
    rows = row_costs.size();
    cancel = gone;
    answer_.results.resize(rows);
    answer_.fingerprint = choice_->fingerprint + (query.keeps_end ? "-left" : "");
    answer_.queued = std::chrono::steady_clock::now();
  }

  [[nodiscard]] bool can_share_batch(const QueuedRequest& other) const override {
    return files_.empty() == dynamic_cast<const ItemRequest&>(other).files_.empty();
  }

  void run(std::span<Slice> batch) override {
    struct Place {
      Slice& slice;
      ItemRequest& request;
      std::size_t index;
    };
    std::vector<Place> places;
    for (Slice& slice : batch) {
      auto& request = dynamic_cast<ItemRequest&>(*slice.request);
      if (!request.began_.exchange(true)) {
        request.answer_.started = std::chrono::steady_clock::now();
      }
      for (std::size_t i = 0; i < slice.count; ++i) {
        places.push_back({slice, request, slice.first + i});
      }
    }
    const auto finish = [&](std::size_t i, Row* row) {
      const auto& [slice, request, index] = places[i];
      try {
        slice.result_bytes += bytes_of_result(request.answer_.results[index] = row->finish());
      } catch (const Error&) {
        slice.error = std::current_exception();
      }
    };
    Pipeline& pipeline = service_.loaded_->pipeline();
    if (!files_.empty()) {
      const auto prepare = [&](std::size_t i) {
        return places[i].request.file_row(places[i].index);
      };
      pipeline.run(places.size(), prepare, finish);
      return;
    }
    std::vector<Row*> prepared;
    prepared.reserve(places.size());
    for (const Place& place : places) prepared.push_back(place.request.texts_[place.index].get());
    pipeline.run_prepared(prepared);
    for (std::size_t i = 0; i < prepared.size(); ++i) finish(i, prepared[i]);
  }

  void answer(std::exception_ptr error) override { done_(std::move(answer_), std::move(error)); }

 private:
  void add_text(Item item, const char* field) {
    const std::size_t index = texts_.size();
    const bool given_ids = std::holds_alternative<TokenizedText>(item);
    try {
      texts_.push_back(choice_->call.prepare(std::move(item), std::nullopt));
    } catch (const Error& error) {
      if (error.code() != ErrorCode::invalid_input) throw;
      const std::string why =
          given_ids ? fmt::format("{}: {}; {}", error.message(), error.cause(), kSendText)
                    : error.what();
      throw Refusal(400, fmt::format("{}[{}]: {}", field, index, why), field);
    }
    const Row& row = *texts_.back();
    if (row.truncated && !choice_->truncate) {
      throw Refusal(
          400,
          fmt::format("{}[{}] is longer than the model's {} tokens, and `truncate` is false", field,
                      index, row.tokens),
          field);
    }
    if (row.truncated) answer_.truncated.push_back(index);
    answer_.tokens.push_back(row.tokens);
    row_costs.push_back(row.tokens);
  }

  [[nodiscard]] std::unique_ptr<Row> file_row(std::size_t index) const {
    Item item = decode_file(service_.context_, files_[index], gone_);
    if (auto* audio = std::get_if<AudioStream>(&item); audio != nullptr && on_segment_) {
      audio->on_segment = [this](const Segment& each) { on_segment_(each, choice_->fingerprint); };
    }
    return choice_->call.prepare(std::move(item), std::nullopt);
  }

  const Service& service_;
  std::vector<EncodedFile> files_;
  decltype(Query::on_segment) on_segment_;
  std::shared_ptr<const Choice> choice_;
  std::vector<std::unique_ptr<Row>> texts_;
  CancelToken gone_;
  Done done_;
  std::atomic<bool> began_ = false;
  Answer answer_;
};

Service::Service(const Context& context, const ModelEntry& entry, const BatcherOptions& batching)
    : context_(context), batching_(batching) {
  LoadOptions load = entry.load;
  load.callers = Callers::many;
  loaded_ = entry.task->load(context, load);
  const std::shared_ptr<const Choice> plain = cached_choice({});
  sample_.fingerprint = plain->fingerprint;
  batching_.express = true;
  const Session* session = loaded_->session();
  if (session == nullptr) {
    warm_up_items(plain);
    batching_ =
        queue_options(batching_, entry.task->spec().batching, loaded_->configuration().settings);
    queue_ = std::make_unique<RequestQueue>(batching_);
    return;
  }
  batcher_ = std::make_unique<Batcher>(*session, batching_);
  if (!session->warm_up()) return;
  check_ = [session] {
    if (session->warm_up()) return;
    throw Error(ErrorCode::runtime, "it now fails on the inputs that it was warmed up with", {},
                "start the server again");
  };
}

void Service::warm_up_items(const std::shared_ptr<const Choice>& plain) {
  constexpr std::size_t kTextsForEveryStream = 64;
  const Task& task = loaded_->task();
  const std::vector<Item> items =
      task.generate(task.spec().batching == Batching::tokens ? kTextsForEveryStream : 1);
  loaded_->run(plain->call, items, [this](std::size_t /*index*/, Row* row) {
    sample_.results = {row->finish()};
    sample_.tokens = {row->tokens};
  });
  check_ = [this, plain, item = items[0]] {
    loaded_->run(plain->call, {&item, 1},
                 [](std::size_t /*index*/, Row* row) { std::ignore = row->finish(); });
  };
}

Service::Choice Service::choose(const Json& parameters) const {
  Choice choice;
  choice.truncate = flag_field(parameters, "truncate", flag_field(options(), "truncate", true));
  Json per_call = parameters.is_null() ? Json::object() : parameters;
  for (const char* name : {"input_type", "prompt_name", "dimensions"}) per_call.erase(name);
  // The service refuses long texts itself, so that the error names them as the client does.
  if (takes(loaded_->task().spec(), InputKind::text)) per_call["truncate"] = true;
  if (const std::string type = text_field(parameters, "input_type"); !type.empty()) {
    per_call["kind"] = kind_of_text(type);
  }
  const std::string prompt_name = text_field(parameters, "prompt_name");
  if (!prompt_name.empty()) per_call["prompt_name"] = prompt_name;
  try {
    choice.call = loaded_->call(OptionValues::from_json(per_call));
  } catch (const Error& error) {
    if (prompt_name.empty()) throw;
    throw Refusal(400, fmt::format("{:.1000}", error.what()), "prompt_name");
  }
  choice.fingerprint = choice.call.fingerprint();

  const std::size_t width = loaded_->width();
  const std::size_t dimensions = count_field(parameters, "dimensions", width);
  if (dimensions == width) return choice;
  require(dimensions >= 1 && dimensions < width,
          fmt::format("`dimensions` must be from 1 to {}", width), "dimensions");
  per_call["dimensions"] = dimensions;
  choice.call = loaded_->call(OptionValues::from_json(per_call));
  choice.fingerprint += fmt::format("-{}", dimensions);
  return choice;
}

// A fingerprint takes too long to compute for each request. Clients choose the keys, so the cache
// is bounded.
std::shared_ptr<const Service::Choice> Service::cached_choice(const Json& parameters) {
  constexpr std::size_t kMostChoices = 256;
  constexpr std::size_t kLongestKey = 1024;
  const std::string key = dump_json(parameters);
  const std::scoped_lock lock(mutex_);
  if (const auto known = choices_.find(key); known != choices_.end()) return known->second;
  auto choice = std::make_shared<const Choice>(choose(parameters));
  if (choices_.size() == kMostChoices) choices_.clear();
  if (key.size() <= kLongestKey) choices_[key] = choice;
  return choice;
}

void Service::submit(Query query, const CancelToken& gone, Done done) {
  bool accepted = false;
  if (queue_) {
    accepted = queue_->submit(
        std::make_shared<ItemRequest>(*this, std::move(query), gone, std::move(done)), false);
  } else {
    accepted = batcher_->try_submit(
        {.inputs = std::get<Tensors>(std::move(query.items.at(0))), .cancel = gone},
        [this, done = std::move(done), queued = std::chrono::steady_clock::now()](
            Tensors outputs, std::exception_ptr error) {
          Answer answer{.fingerprint = sample_.fingerprint, .queued = queued};
          answer.results.emplace_back(std::move(outputs));
          done(std::move(answer), std::move(error));
        });
  }
  if (!accepted) throw Refusal(429, "the queue is full");
}

}  // namespace ortune::server
