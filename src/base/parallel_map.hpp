#pragma once

// Runs independent work on several threads, and delivers its results in a deterministic order.

#include <algorithm>
#include <functional>
#include <vector>

namespace jobfit {

// The number of threads that share the work, including the calling thread.
size_t get_worker_count();

using Continuation = std::move_only_function<void()>;

// Calls `run_task` for each task index below `task_count`, concurrently. The calling thread runs
// the returned continuations in order of task index, and only a few wait at any time. Concurrent
// calls have different values of `worker_index`, all below `worker_count`.
void run_ordered_tasks(
    size_t task_count, size_t worker_count,
    std::function_ref<Continuation(size_t task_index, size_t worker_index)> run_task);

// Equivalent to `consume(index, map(index, worker_index))` for each index below `count`, but `map`
// runs concurrently. `consume` runs on the calling thread. A single batch starts no thread.
template <class Map, class Consume>
void map_in_parallel(size_t count, size_t batch_size, const Map& map, const Consume& consume) {
  const auto run_batch = [&](size_t batch_index, size_t worker_index) -> Continuation {
    const size_t begin = batch_index * batch_size;
    const size_t end = std::min(begin + batch_size, count);
    std::vector<std::invoke_result_t<Map, size_t, size_t>> results;
    results.reserve(end - begin);
    for (size_t index = begin; index < end; ++index) results.push_back(map(index, worker_index));
    return [&consume, index = begin, batch = std::move(results)]() mutable {
      for (auto& result : batch) consume(index++, std::move(result));
    };
  };
  run_ordered_tasks((count + batch_size - 1) / batch_size, get_worker_count(), run_batch);
}

// Calls `visit` for each index below `count`, concurrently.
void for_each_in_parallel(size_t count, size_t batch_size, std::function_ref<void(size_t)> visit);

}  // namespace jobfit
