#pragma once

#include <functional>
#include <future>
#include <memory>
#include <utility>

namespace jobfit {

// One stage of a pipeline: the caller fills a batch while another thread processes the previous
// one. Batches are processed one at a time and in order, so the result does not depend on timing.
// `Processor::process_batch(Batch&)` must empty the batch, whose buffers are then reused.
template <class Processor, class Batch>
class BatchWorker {
 public:
  explicit BatchWorker(std::shared_ptr<Processor> processor) : processor_(std::move(processor)) {}

  Batch& batch() { return batch_; }
  const Batch& batch() const { return batch_; }

  // Starts to process batch(), and replaces it with an empty one. If no thread can be created, the
  // default launch policy defers the work to the next wait.
  void submit_batch() {
    wait_until_idle();
    result_ = std::async([processor = processor_,
                          batch = std::exchange(batch_, std::exchange(spare_, {}))]() mutable {
      processor->process_batch(batch);
      return std::move(batch);
    });
  }

  // Processes batch() on the calling thread.
  Processor& flush_batch() {
    wait_until_idle().process_batch(batch_);
    return *processor_;
  }

  // The caller may use the processor until the next submit_batch.
  Processor& wait_until_idle() {
    if (result_.valid()) spare_ = result_.get();
    return *processor_;
  }

 private:
  std::shared_ptr<Processor> processor_;
  Batch batch_;
  Batch spare_;
  std::future<Batch> result_;  // Its destructor waits for the thread.
};

}  // namespace jobfit
