#include "formats/host_list.hpp"

#include "base/text.hpp"

namespace jobfit {

void HostList::add_host(std::string_view host, int slot_count) {
  constexpr int kMaxLinearSearch = 32;
  if (host.empty()) return;
  slot_count_ += clamp_count(slot_count);
  if (host_count_ > 0 && std::string_view(names_).substr(last_name_offset_) == host) return;
  if (host_count_ < kMaxLinearSearch) {
    for (std::string_view rest = names_; !rest.empty();) {
      if (consume_until(rest, ',') == host) return;
    }
  } else {
    if (seen_.empty()) {
      for (const std::string_view name : split(names_, ',')) seen_.emplace(name);
    }
    if (!seen_.emplace(host).second) return;
  }
  if (host_count_++ > 0) names_ += ',';
  last_name_offset_ = names_.size();
  names_ += host;
}

void HostList::move_to(JobAttempt& job) {
  if (empty()) return;
  job.hosts = std::move(names_);
  job.nodes = host_count_;
  if (slot_count_ > 0) job.cores.allocation = clamp_count(slot_count_);
  *this = {};
}

}  // namespace jobfit
