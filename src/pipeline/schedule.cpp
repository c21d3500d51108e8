#include "pipeline/schedule.h"

#include <algorithm>
#include <utility>

namespace ortune {

Schedule::Schedule(Stages& stages, std::vector<Row*> rows, bool others_busy)
    : stages_(stages), rows_(std::move(rows)), complete_(rows_.size(), true) {
  std::vector<std::size_t> present;
  std::vector<std::size_t> costs;
  for (std::size_t i = 0; i < rows_.size(); ++i) {
    if (rows_[i] == nullptr) continue;
    complete_[i] = false;
    present.push_back(i);
    costs.push_back(rows_[i]->cost);
  }
  if (present.empty()) return;
  for (const Batch& batch : stages.batch(costs, others_busy)) {
    sizes_.push_back(batch.size());
    for (const std::size_t i : batch) order_.push_back(present[i]);
  }
}

void Schedule::fill(Batch& batch, std::size_t size) {
  while (batch.size() < size && next_row_ < order_.size()) batch.push_back(order_[next_row_++]);
}

void Schedule::run_next(const Context& context,
                        const std::function<void(std::size_t)>& after_turn) try {
  Batch batch;
  std::unique_lock lock(mutex_);
  const std::size_t size = sizes_[next_batch_++];
  do {
    fill(batch, size);
    if (batch.empty() || abandoned_) return;
    lock.unlock();
    context.throw_if_cancelled();
    std::vector<Row*> rows(batch.size());
    std::ranges::transform(batch, rows.begin(), [&](std::size_t i) { return rows_[i]; });
    stages_.run_batch(rows);

    lock.lock();
    for (const std::size_t i : batch) complete_[i] = rows_[i]->is_complete();
    const std::size_t completed = std::erase_if(batch, [&](std::size_t i) { return complete_[i]; });
    if (complete_[awaited_]) changed_.notify_one();
    lock.unlock();
    if (after_turn) after_turn(completed);
    lock.lock();
  } while (!batch.empty());
} catch (...) {
  const std::scoped_lock lock(mutex_);
  if (!error_) error_ = std::current_exception();
  abandoned_ = true;
  changed_.notify_one();
  throw;
}

bool Schedule::is_complete(std::size_t row) {
  const std::scoped_lock lock(mutex_);
  return complete_[row];
}

void Schedule::wait(std::size_t row) {
  std::unique_lock lock(mutex_);
  awaited_ = row;
  changed_.wait(lock, [&] { return complete_[row] || error_; });
  if (!complete_[row]) std::rethrow_exception(error_);
}

void Schedule::abandon() {
  const std::scoped_lock lock(mutex_);
  abandoned_ = true;
}

}  // namespace ortune
