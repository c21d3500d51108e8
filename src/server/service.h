#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <mutex>

#include "pipeline/request_queue.h"
#include "server/documents.h"
#include "server/server.h"

namespace ortune::server {

/// A picture or a recording. It stays encoded until its batch runs, which bounds the queue's
/// memory.
struct EncodedFile {
  InputKind kind;
  std::string bytes;
};

/// What a request asks of a model, in whichever API it came. It has either items or files.
struct Query {
  std::vector<Item> items;  ///< Texts, or the tensors of one call.
  std::vector<EncodedFile> files;
  Json parameters;             ///< The task's per-call options, and `input_type`.
  const char* field = "text";  ///< What the API calls the list of texts, for errors.
  bool keeps_end = false;      ///< As in Text.
  /// As AudioStream::on_segment, for a query of one recording. It also gets the fingerprint.
  std::function<void(const Segment&, const std::string&)> on_segment;
};

struct Answer {
  std::vector<Result> results;         ///< One for each item or file.
  std::vector<std::size_t> tokens;     ///< Of each text.
  std::vector<std::size_t> truncated;  ///< The indices of the texts that were cut.
  std::string fingerprint;
  std::chrono::steady_clock::time_point queued;
  /// When its first batch began. The Batcher of raw tensors does not tell.
  std::optional<std::chrono::steady_clock::time_point> started;
};

/// The memory that a result takes, roughly.
std::size_t bytes_of_result(const Result& result);

/// For a client whose token ids are refused.
inline constexpr std::string_view kSendText =
    "send the text itself; with LangChain's OpenAIEmbeddings, pass "
    "`check_embedding_ctx_length=False`";

bool takes(const TaskSpec& task, InputKind kind);

/// The parameters that clients may send for this task, in any API.
Words parameters_of(const TaskSpec& task);

/// A loaded model of any task, behind a queue that merges the requests of all clients.
class Service {
 public:
  using Done = std::function<void(Answer answer, std::exception_ptr error)>;

  /// Also runs the model once, so that the first request does not wait for it to warm up.
  Service(const Context& context, const ModelEntry& entry, const BatcherOptions& batching);

  /// Tokenizes texts on the calling thread, and later calls `done` on a stream's thread. Throws if
  /// the query is invalid or the queue is full.
  void submit(Query query, const CancelToken& gone, Done done);

  /// The prompt that a query with these parameters would get.
  std::string prompt_for(const Json& parameters) { return cached_choice(parameters)->call.prompt; }

  [[nodiscard]] const BatcherOptions& batching() const { return batching_; }
  [[nodiscard]] const LoadedTask& loaded() const { return *loaded_; }
  /// The task's options that were set when it was loaded.
  [[nodiscard]] const Json& options() const { return loaded_->task().request().options.json(); }
  /// The answer for one generated item. For raw tensors, it has only the fingerprint.
  [[nodiscard]] const Answer& sample() const { return sample_; }
  /// Runs the model on an input that it has taken before. Empty if none is known.
  [[nodiscard]] const std::function<void()>& check() const { return check_; }
  [[nodiscard]] BatcherStats stats() const { return queue_ ? queue_->stats() : batcher_->stats(); }

 private:
  class ItemRequest;
  /// What a request's parameters resolve to.
  struct Choice {
    Call call;
    std::string fingerprint;
    bool truncate = true;
  };

  [[nodiscard]] Choice choose(const Json& parameters) const;
  std::shared_ptr<const Choice> cached_choice(const Json& parameters);
  void warm_up_items(const std::shared_ptr<const Choice>& plain);

  Context context_;
  BatcherOptions batching_;
  std::shared_ptr<LoadedTask> loaded_;
  Answer sample_;
  std::function<void()> check_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const Choice>> choices_;  ///< By their parameters' JSON.
  // One of these is set. They are last, so that they end before what they use.
  std::unique_ptr<Batcher> batcher_;  ///< For raw tensors.
  std::unique_ptr<RequestQueue> queue_;
};

}  // namespace ortune::server
