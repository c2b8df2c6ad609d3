#include "analysis/sizing/node_sizes.hpp"

#include <gmock/gmock.h>

namespace jobfit {
namespace {

NodeSizes make_site_nodes() {
  return *NodeSizes::parse_lines(std::vector<std::string>{
      "count=90 cores=32 memory=128G queues=short", "count=10 cores=64 memory=512G queues=big"});
}

TEST(NodeSizes, GroupsSimilarNodesAndRoundTripsThroughText) {
  const std::vector<Node> nodes{{"a", kMiB * 128010, 32, {"x"}},
                                {"a", kMiB * 128010, 32, {"y"}},
                                {"b", kMiB * 128001, 32, {"y", "x"}},
                                {"down"}};
  const NodeSizes sizes =
      *NodeSizes::parse_lines(NodeSizes::from_nodes(nodes, Scheduler::slurm).format_lines());
  ASSERT_EQ(sizes.types().size(), 1U);
  EXPECT_EQ(sizes.count_fitting({kMiB * 128001, 32}), 2);
  EXPECT_EQ(NodeSizes::from_nodes(nodes, Scheduler::lsf).count_fitting({kMiB * 128001}), 0);
}

TEST(NodeSizes, UnknownQueueMatchesEveryNode) {
  EXPECT_EQ(make_site_nodes().filter_by_queue("big").count_nodes(), 10);
  EXPECT_EQ(make_site_nodes().filter_by_queue("other").count_nodes(), 100);
}

}  // namespace
}  // namespace jobfit
