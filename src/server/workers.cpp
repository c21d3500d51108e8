#include "server/workers.h"

#include <algorithm>
#include <array>
#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <thread>

namespace ortune::server {

unsigned server_threads() { return std::clamp(std::thread::hardware_concurrency() / 4, 2U, 8U); }

struct Workers::Lanes {
  using Pool = boost::asio::thread_pool;
  std::array<Pool, 3> pools{Pool(server_threads()), Pool(server_threads()), Pool(server_threads())};
};

Workers::Workers() : lanes_(std::make_unique<Lanes>()) {}

Workers::~Workers() {
  for (auto& pool : lanes_->pools) pool.join();
}

void Workers::run(std::size_t bytes, std::function<void()> task) const {
  constexpr std::array<std::size_t, 3> kLaneStarts{kSmall, 512U << 10U, 8U << 20U};
  const auto passed = std::ranges::upper_bound(kLaneStarts, bytes) - kLaneStarts.begin();
  if (passed == 0) {
    task();
  } else {
    boost::asio::post(lanes_->pools.at(passed - 1), std::move(task));
  }
}

}  // namespace ortune::server
