#pragma once

// Estimates the memory that the next run of a job needs, from one attempt or from many.

#include "analysis/usage/resource_demand.hpp"
#include "analysis/verdict/classification.hpp"
#include "model/job_fields.hpp"

namespace jobfit {

// Sizes are totals for the job. Every field of the estimate for several attempts is the maximum of
// that field in each, so SQL can aggregate stored estimates without restating a rule.
struct DemandEstimate {
  std::optional<Bytes> required;  // max_per_node × the node count, if that is known.
  std::optional<Bytes> enforced;  // What the site compares with the limit, if above `required`.
  std::optional<Bytes> max_per_node;

  // The allocation of an attempt that completed and was observed in full; 0 if it had none.
  std::optional<Bytes> completed_allocation;
  // The allocation of an attempt that gives only a lower bound.
  std::optional<Bytes> retained_allocation;

  // Requests that include their headroom. The first covers a heap, a buffer or a mapped file. The
  // second leaves a JVM without -Xmx enough heap.
  std::optional<Bytes> setting_request;
  std::optional<Bytes> default_heap_request;

  std::optional<Bytes> killed_at;         // A limit that the real usage exceeded.
  std::optional<Bytes> miscounted_usage;  // The inflated usage that caused a kill.
  // The usage if a refused allocation had succeeded.
  std::optional<Bytes> refused_demand;
  // The allocation that goes with the next value of a program's own limit.
  std::optional<Bytes> setting_demand;
  std::optional<Timestamp> kill_time;
  std::optional<Timestamp> miscount_time;

  bool is_partial = false;            // `required` or `enforced` may be far too low.
  bool has_unknown_spread = false;    // A smaller request may not cover max_per_node.
  bool counts_address_space = false;  // `enforced` is address space.

  // Set with or without a size. It is not in for_each_demand_field, since a row's other columns
  // determine it.
  ResourceDemand resources;

  bool has_size() const { return required || killed_at || miscounted_usage || setting_demand; }

  // A kill is resolved by an attempt that completed with a larger allocation.
  bool has_unresolved_kill() const { return killed_at && completed_allocation <= killed_at; }

  // If true, no recommendation may be below retained_allocation.
  bool is_lower_bound() const {
    return !completed_allocation || has_unknown_spread || miscounted_usage || has_unresolved_kill();
  }
};

void for_each_demand_field(auto&& visit, auto&... demand) {
  using enum Cardinality;
  visit(FieldInfo{"demand_bytes", high}, demand.required...);
  visit(FieldInfo{"enforced_demand_bytes", high}, demand.enforced...);
  visit(FieldInfo{"node_demand_bytes", high}, demand.max_per_node...);
  visit(FieldInfo{"completed_allocation_bytes", low}, demand.completed_allocation...);
  visit(FieldInfo{"retained_allocation_bytes", low}, demand.retained_allocation...);
  visit(FieldInfo{"setting_request_bytes", low}, demand.setting_request...);
  visit(FieldInfo{"default_heap_request_bytes", low}, demand.default_heap_request...);
  visit(FieldInfo{"killed_at_bytes", low}, demand.killed_at...);
  visit(FieldInfo{"miscounted_usage_bytes", high}, demand.miscounted_usage...);
  visit(FieldInfo{"refused_demand_bytes", high}, demand.refused_demand...);
  visit(FieldInfo{"setting_demand_bytes", low}, demand.setting_demand...);
  visit(FieldInfo{"kill_time", high}, demand.kill_time...);
  visit(FieldInfo{"miscount_time", high}, demand.miscount_time...);
  visit(FieldInfo{"is_demand_partial", low}, demand.is_partial...);
  visit(FieldInfo{"has_unknown_spread", low}, demand.has_unknown_spread...);
  visit(FieldInfo{"counts_address_space", low}, demand.counts_address_space...);
}

// The result has no size if the record gives no basis for a request.
DemandEstimate estimate_demand(const TerminationContext& context, Verdict verdict);

void merge_demand(DemandEstimate& total, const DemandEstimate& other);

// Whether the job's request is a limit on address space.
bool requests_address_space(const JobRecord& record);

}  // namespace jobfit
