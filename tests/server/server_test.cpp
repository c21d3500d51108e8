#include "server/server.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <future>
#include <latch>
#include <thread>

#include "base/platform/file.h"
#include "server/memory_budget.h"
#include "server/request_log.h"
#include "support/fixtures.h"
#include "tasks/list.h"

namespace ortune::test {
namespace {

/// The whole response; empty if nobody listens, or the client does not `stay`.
std::string ask_server(const std::string& url, const std::string& path,
                       const std::string& body = {}, bool stay = true) {
  const platform::File socket(::socket(AF_INET, SOCK_STREAM, 0), "socket");
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(static_cast<std::uint16_t>(std::stoi(url.substr(url.rfind(':') + 1))));
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  if (::connect(socket.handle(), reinterpret_cast<const sockaddr*>(&address), sizeof address) !=
      0) {
    return {};
  }
  const std::string request =
      fmt::format("{} {} HTTP/1.1\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{}",
                  body.empty() ? "GET" : "POST", path, body.size(), body);
  ::send(socket.handle(), request.data(), request.size(), MSG_NOSIGNAL);
  std::string response;
  std::array<char, 4096> buffer{};
  while (stay) {
    const auto count = ::recv(socket.handle(), buffer.data(), buffer.size(), 0);
    if (count <= 0) break;
    response.append(buffer.data(), count);
  }
  return response;
}

server::ModelEntry letters_entry(const char* name) {
  return {name, open_task(Context(), letters_model(), {.name = "embed"})};
}

std::unique_ptr<server::Server> letters_server() {
  return std::make_unique<server::Server>(
      Context(), std::vector{letters_entry("letters")},
      server::ServerOptions{.port = 0, .batching = {.max_batch = 3, .max_queue = 6}});
}

TEST(Server, IsLiveAtOnceAndReadyWhenWarm) {
  const auto served = letters_server();
  EXPECT_THAT(ask_server(served->url(), "/v2/health/live"), HasSubstr("200 OK"));
  EXPECT_THAT(ask_server(served->url(), "/v2/health/ready"), HasSubstr(" 503 "));
  EXPECT_THAT(ask_server(served->url(), "/v1/embeddings", R"({"input": "a"})"),
              HasSubstr("Retry-After"));
  served->load();
  EXPECT_THAT(ask_server(served->url(), "/v2/health/ready"), HasSubstr("200 OK"));
}

TEST(Server, StoppingWhileAModelLoadsSparesTheRequestsOfAnother) {
  std::latch loading(1);
  const auto explain = [&](const Context& context, const server::ModelEntry& entry) {
    if (entry.name == "first") return Placement();
    loading.count_down();
    while (!context.options().cancel.cancelled()) std::this_thread::yield();
    return Placement();
  };
  server::Server served(
      Context(), {letters_entry("first"), letters_entry("later")},
      {.port = 0, .batching = {.max_wait = std::chrono::seconds(1)}, .explain = explain});
  auto load = std::async(std::launch::async, &server::Server::load, &served);
  loading.wait();
  const std::string url = served.url();
  auto answer = std::async(std::launch::async, [&] {
    return ask_server(url, "/v1/embeddings", R"({"model": "first", "input": "a"})");
  });
  while (answer.wait_for(std::chrono::milliseconds(1)) != std::future_status::ready &&
         ask_server(url, "/metrics").find(R"(queue_rows{model="first"} 1)") == std::string::npos) {
  }
  served.stop();
  EXPECT_THAT(answer.get(), HasSubstr("[1,0,0]"));
  expect_error(ErrorCode::cancelled, "interrupted", [&] { load.get(); });
}

TEST(Server, SwapsModelsUnderLoadAndFreesTheOldOnes) {
  // The second cuts the text "a b" after its first letter.
  const auto entry = [](int turn) {
    const auto options = OptionValues().with("max_tokens", std::int64_t{turn % 2 == 0 ? 2 : 1});
    return server::ModelEntry{
        "letters", open_task(Context(), letters_model(), {.name = "embed", .options = options})};
  };
  std::atomic<std::size_t> logged = 0;
  server::Server served(Context(), {entry(0)},
                        {.port = 0,
                         .log_requests = true,
                         .request_log = [&](std::string_view lines) { logged += lines.size(); }});
  served.load();
  std::atomic<int> answered = 0;
  const auto client = [&answered, url = served.url()](const std::stop_token& stop) {
    for (int turn = 0; !stop.stop_requested(); ++turn) {
      if (turn % 7 == 0) ask_server(url, "/metrics");
      if (turn % 5 == 0) ask_server(url, "/embed_all", R"({"inputs": "a"})", turn % 2 == 0);
      const std::string response = ask_server(url, "/embed", R"({"inputs": "a b"})");
      const bool cut = response.find("Ortune-Truncated") != std::string::npos;
      EXPECT_THAT(response, HasSubstr(cut ? "[[1,0,0]]" : "[[0.7071"));
      ++answered;
    }
  };
  std::vector<std::jthread> clients(4);
  for (auto& each : clients) each = std::jthread(client);
  std::vector<std::weak_ptr<const Task>> tasks;
  for (int turn = 1; turn <= 6; ++turn) {
    const auto open = [&] {
      std::vector entries{entry(turn)};
      tasks.push_back(entries[0].task);
      return entries;
    };
    const auto outcome =
        served.reload([&] { return std::vector<server::Listing>{{"letters", open}}; });
    EXPECT_THAT(outcome.loaded, ElementsAre("letters"));
    for (const int before = answered; answered < before + 20;) std::this_thread::yield();
  }
  tasks.pop_back();
  while (!std::ranges::all_of(tasks, &std::weak_ptr<const Task>::expired) || logged == 0) {
    std::this_thread::yield();
  }
}

TEST(RequestLog, DropsLinesWhileItsReaderStalls) {
  std::latch released(1);
  std::size_t written = 0;
  std::size_t accepted = 0;
  {
    server::RequestLog log([&](std::string_view lines) {
      released.wait();
      written += std::ranges::count(lines, '\n');
    });
    const server::Account account;
    while (log.add({.account = account})) ++accepted;
    released.count_down();
  }
  EXPECT_GT(accepted, 10'000);
  EXPECT_EQ(written, accepted);
}

TEST(MemoryBudget, EvictsOnlyThoseWhoStallAndNeverCountsTheHugeAgainstTheSmall) {
  const server::MemoryBudget::Time start;
  const auto later = start + (2 * server::MemoryBudget::kPatience);
  server::MemoryBudget budget(100);
  std::array<int, 3> evictions{};
  const auto claim = [&](std::size_t who, std::size_t bytes, bool clients_turn) {
    budget.hold(&evictions.at(who), {bytes, clients_turn ? std::optional(start) : std::nullopt,
                                     [&, who] { ++evictions.at(who); }});
  };
  claim(0, 50, false);
  claim(1, 50, true);
  claim(2, 6, false);
  EXPECT_TRUE(budget.admit(&evictions[2], later));
  claim(2, 50, false);
  EXPECT_FALSE(budget.admit(&evictions[2], start));
  EXPECT_THAT(evictions, ElementsAre(0, 0, 0));
  EXPECT_TRUE(budget.admit(&evictions[2], later));
  claim(2, 51, false);
  EXPECT_FALSE(budget.admit(&evictions[2], later));
  EXPECT_THAT(evictions, ElementsAre(0, 1, 0));
}

TEST(Server, GivesEachClientItsOwnAnswerThroughLoadingOverloadAndShutdown) {
  auto served = letters_server();
  std::atomic<int> answered = 0;
  const auto client = [&answered, url = served->url()](const std::stop_token& stop, int letter) {
    const std::string body = fmt::format(R"({{"input": ["{0}", "{0}"]}})", "abc"[letter]);
    const std::array vectors{"[1,0,0]", "[0,1,0]", "[0,0,1]"};
    for (int turn = 0; !stop.stop_requested(); ++turn) {
      if (turn % 7 == 0) ask_server(url, "/metrics");
      const std::string response = ask_server(url, "/v1/embeddings", body, turn % 5 != 0);
      if (response.empty() || response.find("Retry-After") != std::string::npos) continue;
      EXPECT_THAT(response, HasSubstr(fmt::format(R"("index":1,"embedding":{})", vectors[letter])));
      ++answered;
    }
  };
  std::vector<std::jthread> clients(9);
  for (int i = 0; auto& each : clients) each = std::jthread(client, i++ % 3);
  served->load();
  while (answered < 300) std::this_thread::yield();
  served.reset();
}

}  // namespace
}  // namespace ortune::test
