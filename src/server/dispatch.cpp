#include "server/dispatch.h"

#include <chrono>
#include <numeric>

#include "ortune/error.h"
#include "ortune/memory.h"
#include "server/routes.h"
#include "server/tei.h"

namespace ortune::server {
namespace {

constexpr int kClientLeft = 499;

int status_of(ErrorCode code) {
  switch (code) {
    case ErrorCode::invalid_argument:
    case ErrorCode::invalid_input:
    case ErrorCode::unsupported: return 400;
    case ErrorCode::over_limit: return 413;
    case ErrorCode::cancelled: return kClientLeft;
    case ErrorCode::provider:
    case ErrorCode::io:
    case ErrorCode::timeout: return 503;
    default: return 500;
  }
}

/// Leaves out the hint, which is for whoever runs the program.
Refusal refusal_of(const Error& error) {
  return {status_of(error.code()),
          error.message() + (error.cause().empty() ? "" : ": " + error.cause())};
}

std::size_t bytes_to_tokenize(const Query& query) {
  std::size_t bytes = 0;
  for (const Item& item : query.items) {
    const Text* text = std::get_if<Text>(&item);
    if (text != nullptr) bytes += text->text.size() + (text->query ? text->query->size() : 0);
  }
  return bytes;
}

/// One request, from parsing to its response. Its steps run one after another, on several threads.
class Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  Exchange(const Workers& workers, const Incoming& in, Reply reply)
      : workers_(workers),
        in_(in),
        path_(in.request.path),
        gone_(in.request.gone),
        reply_(std::move(reply)) {}

  void start(Inference (*translate)(const Incoming&)) {
    step(in_.request.body.size(), [translate](Exchange& self) {
      self.work_ = translate(self.in_);
      self.in_.models.reset();  // A long request must not keep other models from being freed.
      const Inference& work = self.work_;
      if (work.query.items.empty() && work.query.files.empty()) {
        self.deliver();
        return;
      }
      // Loading takes as long as the largest bodies do.
      const bool must_load = work.by_token && !work.model->token_states->is_settled();
      self.step(must_load ? SIZE_MAX : bytes_to_tokenize(work.query), &Exchange::submit);
    });
  }

 private:
  void step(std::size_t bytes, std::function<void(Exchange&)> next) {
    workers_.run(bytes, [self = shared_from_this(), next = std::move(next)] {
      try {
        next(*self);
      } catch (const std::exception&) {
        self->refuse(current_refusal());
      }
    });
  }

  void submit() {
    const auto done = [self = shared_from_this()](Answer answer, const std::exception_ptr& error) {
      if (error) {
        self->fail(error);
      } else {
        self->succeed(std::move(answer));
      }
    };
    Served& model = *work_.model;
    Service& service = work_.by_token ? model.token_states->service() : *model.service;
    service.submit(std::move(work_.query), gone_, done);
  }

  void succeed(Answer answer) {
    work_.model->health->succeeded();
    answer_ = std::move(answer);
    const auto between = [](auto from, auto to) {
      return std::chrono::duration<double>(to - from).count();
    };
    account_ = {.inputs = answer_.results.size(),
                .tokens = std::reduce(answer_.tokens.begin(), answer_.tokens.end()),
                .truncated = answer_.truncated.size(),
                .prepare = between(start_, answer_.queued),
                .compute = between(answer_.started.value_or(answer_.queued),
                                   std::chrono::steady_clock::now())};
    if (answer_.started) account_.queue = between(answer_.queued, *answer_.started);
    deliver();
  }

  void deliver() {
    std::size_t bytes = work_.echoed;
    for (const Result& result : answer_.results) bytes += bytes_of_result(result);
    reply_(bytes, [self = shared_from_this()](bool has_room) {
      try {
        if (!has_room) throw Refusal(429, "too many large results are under way");
        return self->finished(self->respond());
      } catch (const std::exception&) {
        return self->finished(refusal_for(self->path_, current_refusal()));
      }
    });
  }

  [[nodiscard]] HttpResponse respond() const {
    HttpResponse response = work_.respond(answer_);
    if (!answer_.fingerprint.empty()) response.headers[kFingerprintHeader] = answer_.fingerprint;
    if (!answer_.truncated.empty()) {
      response.headers["Ortune-Truncated"] = std::to_string(answer_.truncated.size());
    }
    return response;
  }

  void fail(const std::exception_ptr& failure) {
    try {
      std::rethrow_exception(failure);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::runtime || error.code() == ErrorCode::provider) {
        find_fault(error);
      } else {
        refuse(refusal_of(error));
      }
    } catch (const std::exception&) {
      refuse(current_refusal());
    }
  }

  /// ONNX Runtime reports mismatched shapes with the same code as its own failures. The client is
  /// to blame only if it sent raw tensors and the model still passes its health check.
  void find_fault(const Error& error) {
    const bool device_failed = error.code() == ErrorCode::provider;
    const bool suspect = takes(work_.model->spec(), InputKind::tensors) && !device_failed;
    work_.model->health->verify(device_failed, [self = shared_from_this(), suspect,
                                                refusal = refusal_of(error)](bool works) {
      if (!works) {
        self->refuse({503, std::string("the model has stopped working: ") + refusal.what()});
      } else {
        self->refuse({suspect ? 400 : refusal.status, refusal.what()});
      }
    });
  }

  void refuse(const Refusal& refusal) {
    reply_(0, [self = shared_from_this(), refusal](bool /*has_room*/) {
      return self->finished(refusal_for(self->path_, refusal));
    });
  }

  [[nodiscard]] HttpResponse finished(HttpResponse response) const {
    response.account = account_;
    return about_model(in_, std::move(response));
  }

  const Workers& workers_;
  Incoming in_;  // It keeps the model alive for the members below.
  std::string path_;
  CancelToken gone_;
  Reply reply_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  Inference work_;
  Answer answer_;
  Account account_;
};

}  // namespace

Refusal current_refusal() {
  try {
    throw;
  } catch (const Refusal& refusal) {
    return refusal;
  } catch (const Error& error) {
    return refusal_of(error);
  } catch (const std::bad_alloc&) {
    return refusal_of(out_of_memory());
  } catch (const std::exception&) {
    return {500, "ortune has a fault; please report this"};
  }
}

HttpResponse refusal_for(const std::string& path, const Refusal& refusal) {
  HttpResponse response;
  switch (api_of(path)) {
    case Api::openai: response = json_response(openai_error(refusal), refusal.status); break;
    case Api::kserve: response = json_response({{"error", refusal.what()}}, refusal.status); break;
    case Api::tei: response = tei_error(refusal); break;
  }
  if (refusal.status == 429 || refusal.status == 503) response.headers["Retry-After"] = "1";
  if (refusal.status == 401) response.headers["WWW-Authenticate"] = "Bearer";
  return response;
}

void dispatch(const Workers& workers, const Incoming& in, Inference (*translate)(const Incoming&),
              Reply reply) {
  std::make_shared<Exchange>(workers, in, std::move(reply))->start(translate);
}

}  // namespace ortune::server
