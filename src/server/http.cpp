#include "server/http.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <list>
#include <mutex>
#include <random>
#include <thread>
#include <tuple>

#include "base/strings.h"
#include "ortune/error.h"
#include "server/compression.h"
#include "server/memory_budget.h"

namespace ortune::server {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using Tcp = asio::ip::tcp;
using Failure = boost::system::error_code;
// Each I/O object names its executor, because Asio's type-erased default is slow to compile.
using Executor = asio::io_context::executor_type;
using Strand = asio::strand<Executor>;
using Clock = std::chrono::steady_clock;
using Timer = asio::basic_waitable_timer<Clock, asio::wait_traits<Clock>, Strand>;

namespace {

constexpr auto kIdleTime = std::chrono::seconds(75);  // Longer than a load balancer's usual 60.
constexpr auto kTransferTime = std::chrono::seconds(60);
constexpr auto kStoppingTime = std::chrono::seconds(5);  // Docker kills after 10.
constexpr auto kLingerTime = std::chrono::seconds(2);
constexpr std::uint32_t kLongestHead = 16'384;
/// The memory for bodies is this many times the largest one. Small bodies are always accepted.
constexpr std::size_t kBodiesAtOnce = 8;
constexpr std::size_t kResultsAtOnce = 4;
constexpr std::size_t kSmallBody = 65'536;
/// A client has made headway each time it has sent or taken this much.
constexpr std::size_t kHeadwayBytes = std::size_t{1} << 20U;

Error cannot_listen(const std::string& host, int port, const Failure& failure) {
  return {ErrorCode::network, fmt::format("cannot listen on port {} of `{}`", port, host),
          failure.message(), "pass another `--port` or `--host`"};
}

Tcp::endpoint endpoint_of(const std::string& host, int port) {
  asio::io_context io;
  Failure failure;
  asio::ip::basic_resolver<Tcp, Executor> resolver(io);
  const auto found =
      resolver.resolve(host, std::to_string(port), asio::ip::resolver_base::passive, failure);
  if (failure) throw cannot_listen(host, port, failure);
  return *found.begin();
}

std::string head_of(const HttpResponse& response, const std::string& id, bool keep_alive,
                    std::optional<std::size_t> length) {
  const auto reason = http::obsolete_reason(static_cast<http::status>(response.status));
  std::string head = fmt::format(
      "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nX-Content-Type-Options: nosniff\r\nConnection: {}\r\n",
      response.status, std::string(reason), response.type, keep_alive ? "keep-alive" : "close");
  head += fmt::format("X-Request-Id: {}\r\n", id);
  if (length) head += fmt::format("Content-Length: {}\r\n", *length);
  for (const auto& [name, value] : response.headers) head += fmt::format("{}: {}\r\n", name, value);
  return head + "\r\n";
}

}  // namespace

class Connection;

struct HttpServer::State {
  State(HttpOptions given, const Workers& helpers) : options(std::move(given)), workers(helpers) {}

  void accept();
  /// Closes the connection that has waited longest for its client, to make room for another.
  void evict();

  HttpOptions options;
  const Workers& workers;
  std::atomic<bool> stopping = false;
  MemoryBudget uploads{kBodiesAtOnce * options.max_body};
  MemoryBudget results{kResultsAtOnce * options.max_result};
  std::atomic<std::size_t> connections = 0;
  std::atomic<std::size_t> requests = 0;  ///< Requests that await a response.
  /// A request's id is this and its number, so that those of replicas differ.
  std::uint64_t instance = (std::uint64_t{std::random_device()()} << 32U) | std::random_device()();
  std::atomic<std::uint64_t> numbered = 0;
  std::mutex mutex;
  std::list<std::weak_ptr<Connection>> waiting;  ///< Idle or slow, the oldest first.
  asio::io_context io;
  asio::basic_socket_acceptor<Tcp, Strand> acceptor{asio::make_strand(io)};
  Timer pause{acceptor.get_executor()};
  Tcp::endpoint endpoint;
  std::vector<std::thread> threads;
};

/// All of its steps run on its own strand.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  using Socket = asio::basic_stream_socket<Tcp, Strand>;

  Connection(HttpServer::State& server, Socket socket)
      : server_(server), socket_(std::move(socket)), timer_(socket_.get_executor()) {
    ++server_.connections;
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() {
    set_waiting(false);
    release();
    --server_.connections;
  }

  void start() {
    post([](Connection& self) {
      std::ignore = self.socket_.set_option(Tcp::no_delay(true), self.ignored_);
      std::ignore = self.socket_.non_blocking(true, self.ignored_);
      self.read_head();
    });
  }

  /// Closes it if it is still waiting for its client.
  void drop() {
    post([](Connection& self) {
      if (self.waiting_entry_) self.close();
    });
  }

  /// The server is stopping: closes it if it is idle, and else leaves its client little time.
  void hurry() {
    post([](Connection& self) {
      if (!self.waiting_entry_ || !self.parser_) return;
      if (!self.parser_->got_some() && self.socket_.available(self.ignored_) == 0) {
        self.close();
      } else if (self.timer_.expiry() > Clock::now() + kStoppingTime) {
        self.set_deadline(kStoppingTime);
      }
    });
  }

 private:
  using Step = void (Connection::*)(const Failure&);
  using Parser = http::request_parser<http::string_body>;

  void post(std::function<void(Connection&)> step) {
    asio::post(socket_.get_executor(),
               [self = shared_from_this(), step = std::move(step)] { step(*self); });
  }
  auto then(Step step) {
    return [self = shared_from_this(), step](const Failure& failure, std::size_t /*bytes*/) {
      ((*self).*step)(failure);
    };
  }

  void write(std::string_view head, std::string_view body, Step next) {
    asio::async_write(socket_, std::array{asio::buffer(head), asio::buffer(body)}, then(next));
  }

  /// Returns a function with which another thread posts one step back to this strand. The network
  /// threads keep running until it has been called.
  auto way_back() {
    using Guard = asio::executor_work_guard<Executor>;
    return [held = std::make_shared<std::shared_ptr<Connection>>(shared_from_this()),
            work = std::make_shared<Guard>(server_.io.get_executor())](
               std::function<void(Connection&)> step) {
      std::exchange(*held, nullptr)->post(std::move(step));
      (*work).reset();
    };
  }

  /// Records a large body, and whether the server is waiting for the client to move it.
  void hold(MemoryBudget& budget, std::size_t bytes, bool clients_turn) {
    if (budget_ != &budget || bytes <= kSmallBody) release();
    if (bytes <= kSmallBody) return;
    budget_ = &budget;
    budget.hold(this, {bytes, clients_turn ? std::optional(headway_) : std::nullopt,
                       [weak = weak_from_this()] {
                         if (const auto self = weak.lock()) self->drop();
                       }});
  }
  bool has_room() { return budget_ == nullptr || budget_->admit(this, Clock::now()); }
  void release() {
    if (budget_ != nullptr) std::exchange(budget_, nullptr)->release(this);
  }

  void set_waiting(bool waiting) {
    const std::scoped_lock lock(server_.mutex);
    if (waiting_entry_) server_.waiting.erase(*waiting_entry_);
    waiting_entry_.reset();
    if (waiting) waiting_entry_ = server_.waiting.insert(server_.waiting.end(), weak_from_this());
  }

  /// Closes the connection unless the client does its part within `time`.
  void set_deadline(std::chrono::seconds time) {
    set_waiting(true);
    timer_.expires_after(server_.stopping ? std::min(time, kStoppingTime) : time);
    timer_.async_wait([weak = weak_from_this()](const Failure& failure) {
      const auto self = failure ? nullptr : weak.lock();
      if (self && self->waiting_entry_ && self->timer_.expiry() <= Clock::now()) {
        self->close();
      }
    });
  }

  void close() {
    set_waiting(false);
    std::ignore = socket_.close(ignored_);
  }

  void read_head() {
    request_ = {};
    parser_ = std::make_unique<Parser>();
    parser_->header_limit(kLongestHead);
    parser_->body_limit(server_.options.max_body);
    set_deadline(kIdleTime);
    if (server_.stopping) hurry();
    http::async_read_header(socket_, buffer_, *parser_, then(&Connection::on_head));
  }

  void refuse(int status, const std::string& why) {
    respond(server_.options.refuse(request_, status, why));
  }

  void refuse_body() {
    refuse(413, fmt::format("the body is over {} bytes", server_.options.max_body));
  }

  /// Returns whether there was a failure, and answers it if the request was at fault.
  bool fails(const Failure& failure) {
    if (failure == http::error::body_limit) {
      refuse_body();
    } else if (failure == http::error::header_limit || failure == http::error::buffer_overflow) {
      refuse(431, fmt::format("the head is over {} bytes", kLongestHead));
    } else if (failure &&
               failure.category() == make_error_code(http::error::bad_target).category() &&
               failure != http::error::end_of_stream && failure != http::error::partial_message) {
      refuse(400, "this is not HTTP/1.1: " + failure.message());
    }
    return !!failure;
  }

  void on_head(const Failure& failure) {
    const auto& head = parser_->get();
    request_.arrived = Clock::now();
    request_.id = fmt::format("{:016x}{:016x}", server_.instance, ++server_.numbered);
    request_.method = std::string(head.method_string());
    const std::string target(head.target());
    request_.path = target.substr(0, target.find('?'));
    request_.query = target.substr(std::min(target.size(), request_.path.size() + 1));
    for (const auto& field : head) {
      request_.headers[ascii_lower(std::string(field.name_string()))] = std::string(field.value());
    }
    if (fails(failure)) return;
    if (auto refusal = server_.options.screen(request_)) {
      respond(std::move(*refusal));
      return;
    }
    set_deadline(kTransferTime);
    headway_ = Clock::now();
    moved_ = 0;
    if (!parser_->is_done() &&
        coding_named(request_.header("content-encoding")) != Coding::identity) {
      inflater_ = std::make_unique<BodyInflater>();
    }
    if (parser_->is_done() || request_.header("expect") != "100-continue") {
      on_body({});
      return;
    }
    static constexpr std::string_view kContinue = "HTTP/1.1 100 Continue\r\n\r\n";
    write(kContinue, {}, &Connection::on_body);
  }

  /// Moves a piece of what has been read to the request's body. Returns whether more of that is
  /// left, or nothing if the request has been refused.
  std::optional<bool> inflate_piece() {
    using State = BodyInflater::State;
    const std::size_t room = server_.options.max_body - request_.body.size();
    const State state =
        inflater_->run(parser_->get().body(), request_.body, std::min(room + 1, kHeadwayBytes));
    if (request_.body.size() > server_.options.max_body) {
      refuse_body();
    } else if (state == State::damaged || (state == State::hungry && parser_->is_done())) {
      refuse(400, "the compressed body is damaged or cut short");
    } else {
      return state == State::working;
    }
    return std::nullopt;
  }

  void on_body(const Failure& failure) {
    if (fails(failure)) return;
    const std::optional<bool> inflating = inflater_ ? inflate_piece() : false;
    if (!inflating) return;
    std::string& body = inflater_ ? request_.body : parser_->get().body();
    if (body.size() >= moved_ + kHeadwayBytes) {
      headway_ = Clock::now();
      moved_ = body.size();
      if (!server_.stopping) set_deadline(kTransferTime);
    }
    hold(server_.uploads, body.size(), !parser_->is_done());
    if (!has_room()) {
      refuse(429, "too many large requests are under way");
    } else if (*inflating) {
      post([](Connection& self) { self.on_body({}); });  // Other connections get their turn first.
    } else if (!parser_->is_done()) {
      buffer_.reserve(
          std::min<std::size_t>(kSmallBody, parser_->content_length().value_or(kSmallBody)));
      http::async_read_some(socket_, buffer_, *parser_, then(&Connection::on_body));
    } else {
      if (!inflater_) request_.body = std::move(body);
      inflater_.reset();
      request_.received = Clock::now();
      handle();
    }
  }

  void watch_client() {
    socket_.async_wait(
        Socket::wait_read, [self = shared_from_this(), gone = request_.gone](Failure failure) {
          if (failure || self->waiting_entry_) return;
          char next = 0;
          self->socket_.receive(asio::buffer(&next, 1), Socket::message_peek, failure);
          if (failure == asio::error::would_block) {
            self->watch_client();  // The event was for bytes that have been read since.
          } else if (failure) {
            gone.cancel();
          }
        });
  }

  void handle() {
    // A quarter of the connections are kept free, so that further clients can be sent a 429.
    if (request_.method == "POST" && 4 * server_.requests > 3 * server_.options.max_connections) {
      refuse(429, "too many requests are under way");
      return;
    }
    ++server_.requests;
    set_waiting(false);
    watch_client();
    request_.send_early = [weak = weak_from_this()](HttpResponse piece) {
      if (const auto alive = weak.lock()) {
        alive->post([piece = std::move(piece)](Connection& self) { self.send_early(piece); });
      }
    };
    server_.options.handle(request_, [back = way_back()](std::size_t bytes, MakeResponse make) {
      back([bytes, make = std::move(make)](Connection& self) { self.make_response(bytes, make); });
    });
  }

  /// It never waits for the client. What the socket does not take goes out with the next piece.
  void send_early(const HttpResponse& piece) {
    if (!std::exchange(is_stream_, true)) head_ = head_of(piece, request_.id, false, std::nullopt);
    head_ += piece.body;
    head_.erase(0, socket_.write_some(asio::buffer(head_), ignored_));
  }

  void make_response(std::size_t bytes, const MakeResponse& make) {
    --server_.requests;
    std::ignore = socket_.cancel(ignored_);
    std::string().swap(request_.body);
    hold(server_.results, bytes, false);
    const bool room = has_room();
    if (!room || bytes < Workers::kSmall) {
      respond(make(room));
      return;
    }
    server_.workers.run(bytes, [make, back = way_back()] {
      back([response = std::make_shared<HttpResponse>(make(true))](Connection& self) {
        self.respond(std::move(*response));
      });
    });
  }

  void respond(HttpResponse response) {
    server_.options.finish(request_, response);
    inflater_.reset();
    keep_alive_ = parser_->is_done() && parser_->keep_alive() && !server_.stopping && !is_stream_;
    if (!is_stream_) {
      head_ = head_of(response, request_.id, keep_alive_, response.body.size());
    } else if (response.type != kEventStream) {
      response.body = as_event(std::string(trim(response.body)));
    }
    body_ = request_.method == "HEAD" ? "" : std::move(response.body);
    std::string().swap(request_.body);
    std::string().swap(parser_->get().body());
    moved_ = 0;
    set_deadline(kTransferTime);
    write_piece();
  }

  void write_piece() {
    headway_ = Clock::now();
    hold(server_.results, body_.size(), true);
    const std::string_view piece = std::string_view(body_).substr(moved_, kHeadwayBytes);
    moved_ += piece.size();
    write(head_, piece, &Connection::on_written);
  }

  void on_written(const Failure& failure) {
    head_.clear();
    if (!failure && moved_ < body_.size()) {
      write_piece();
      return;
    }
    std::string().swap(body_);
    release();
    if (failure) return;
    if (keep_alive_) {
      read_head();
      return;
    }
    // Closing with bytes unread would reset the connection, and the client might lose the response.
    std::ignore = socket_.shutdown(Socket::shutdown_send, ignored_);
    set_deadline(kLingerTime);
    drain({});
  }

  void drain(const Failure& failure) {
    buffer_.clear();
    if (!failure) socket_.async_read_some(buffer_.prepare(kLongestHead), then(&Connection::drain));
  }

  HttpServer::State& server_;
  Socket socket_;
  Timer timer_;
  boost::beast::flat_buffer buffer_{2 * kSmallBody};
  std::unique_ptr<Parser> parser_;
  std::unique_ptr<BodyInflater> inflater_;  ///< Set while a compressed body is being read.
  /// Set while the server is waiting for the client.
  std::optional<std::list<std::weak_ptr<Connection>>::iterator> waiting_entry_;
  HttpRequest request_;
  std::string head_;
  std::string body_;
  MemoryBudget* budget_ = nullptr;  ///< The budget that holds its claim, if any.
  Clock::time_point headway_;
  std::size_t moved_ = 0;  ///< Bytes of the current body that were moved by `headway_`.
  bool keep_alive_ = false;
  bool is_stream_ = false;  ///< The response has begun, and ends with the connection.
  Failure ignored_;
};

void HttpServer::State::evict() {
  std::shared_ptr<Connection> oldest;
  {
    const std::scoped_lock lock(mutex);
    if (waiting.empty()) return;
    oldest = waiting.front().lock();
    waiting.splice(waiting.end(), waiting, waiting.begin());
  }
  if (oldest) oldest->drop();
}

void HttpServer::State::accept() {
  acceptor.async_accept(
      asio::make_strand(io), [this](const Failure& failure, Connection::Socket socket) {
        if (acceptor.is_open() && (failure || connections >= options.max_connections)) evict();
        if (!failure) std::make_shared<Connection>(*this, std::move(socket))->start();
        if (!acceptor.is_open()) return;
        if (!failure) {
          accept();
          return;
        }
        // Most likely there are no file handles left.
        pause.expires_after(std::chrono::milliseconds(2));
        pause.async_wait([this](const Failure& /*failure*/) { accept(); });
      });
}

HttpServer::HttpServer(HttpOptions options, const Workers& workers)
    : state_(std::make_unique<State>(std::move(options), workers)) {
  State& state = *state_;
  try {
    const Tcp::endpoint wanted = endpoint_of(state.options.host, state.options.port);
    state.acceptor.open(wanted.protocol());
    state.acceptor.set_option(asio::socket_base::reuse_address(true));
    state.acceptor.bind(wanted);
    state.acceptor.listen();
    state.endpoint = state.acceptor.local_endpoint();
  } catch (const boost::system::system_error& error) {
    throw cannot_listen(state.options.host, state.options.port, error.code());
  }
  state.accept();
  while (state.threads.size() < server_threads()) {
    state.threads.emplace_back([&state] {
      while (!state.io.stopped()) {
        try {
          state.io.run();
        } catch (const std::exception&) {
          continue;  // Out of memory for one connection, which has ended with its handler.
        }
      }
    });
  }
}

// NOLINTNEXTLINE(bugprone-exception-escape): what is posted runs on the server's threads.
HttpServer::~HttpServer() {
  State& state = *state_;
  state.stopping = true;
  asio::post(state.acceptor.get_executor(), [&state] {
    Failure ignored;
    std::ignore = state.acceptor.close(ignored);
    std::unique_lock lock(state.mutex);
    const auto waiting = state.waiting;
    lock.unlock();
    for (const auto& each : waiting) {
      if (const auto connection = each.lock()) connection->hurry();
    }
  });
  std::ranges::for_each(state.threads, &std::thread::join);
}

std::string HttpServer::url() const {
  const auto address = state_->endpoint.address();
  return fmt::format("http://{}:{}",
                     address.is_v6() ? "[" + address.to_string() + "]" : address.to_string(),
                     state_->endpoint.port());
}

bool listens_on_loopback(const std::string& host, int port) {
  return endpoint_of(host, port).address().is_loopback();
}

bool is_loopback_address(const std::string& text) {
  Failure failure;
  const auto address = asio::ip::make_address(text, failure);
  return !failure && address.is_loopback();
}

}  // namespace ortune::server
