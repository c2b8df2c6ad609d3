#include "base/text.hpp"
#include "commands/all_commands.hpp"
#include "commands/format_flags.hpp"
#include "render/table.hpp"
#include "schedulers/backend.hpp"
#include "schedulers/client.hpp"
#include "store/node_cache.hpp"

namespace jobfit {
namespace {

struct NodesOptions {
  std::vector<std::string> files;
  std::string scheduler;
  FormatFlags format;
};

Result<std::vector<Node>> load_nodes(const NodesOptions& options, Scheduler scheduler,
                                     const ParseSettings& settings) {
  if (options.files.empty()) return query_nodes(scheduler, settings);
  std::vector<Node> nodes;
  const RecordSink sink{.on_node = [&](Node&& node) { nodes.push_back(std::move(node)); }};
  for (const std::string& file : options.files) {
    if (const auto read = parse_path(file, settings, sink); !read) return propagate_error(read);
  }
  return nodes;
}

Result<NodeSizes> refresh_node_sizes(const NodesOptions& options, const Config& config) {
  const auto scheduler = parse_enum_name<Scheduler>(options.scheduler).or_else([&] {
    return detect_local_scheduler(config);
  });
  if (config.get<Config::List>("nodes.sizes") && options.files.empty()) {
    return read_node_sizes(scheduler, config).transform([](const CachedNodeSizes& nodes) {
      return nodes.sizes;
    });
  }
  if (!scheduler) return make_error("no scheduler is on PATH: name one with --scheduler");
  const auto nodes = make_parse_settings(config).and_then(
      [&](const ParseSettings& settings) { return load_nodes(options, *scheduler, settings); });
  if (!nodes) return propagate_error(nodes);
  NodeSizes sizes = NodeSizes::from_nodes(*nodes, *scheduler);
  if (sizes.empty()) return make_error("the node listing has no node with a memory size");
  if (const auto written = write_node_sizes(*scheduler, sizes, config); !written)
    return propagate_error(written);
  return sizes;
}

int print_sizes(const NodeSizes& sizes, Format format) {
  Table table({{"count", "Nodes"},
               {"cores", "Cores"},
               {"memory_bytes", "Memory"},
               {"largest_request_bytes", "Largest request"},
               {"queues", "Queues"}},
              format);
  for (const NodeType& node_type : sizes.types()) {
    table.add_row({std::int64_t{node_type.count}, std::optional<std::int64_t>(node_type.cores),
                   node_type.memory, node_type.usable,
                   node_type.queues.empty() ? Cell() : Cell(join(node_type.queues, ","))});
  }
  table.finish();
  return kExitSuccess;
}

}  // namespace

Command make_nodes_command() {
  const auto options = std::make_shared<NodesOptions>();
  return {
      .name = "nodes",
      .summary = "List the sizes of the cluster's nodes, and cache them for the other commands",
      .examples =
          "  jobfit nodes                               ask the scheduler\n"
          "  jobfit nodes --scheduler lsf lshosts.txt   read a saved listing",
      .options = {{"FILE", "FILE", "Output of lshosts, pbsnodes, sinfo or qhost", &options->files},
                  {"--scheduler", "NAME", "Whose nodes they are", &options->scheduler,
                   list_enum_names<Scheduler>()},
                  options->format.make_json_option(),
                  options->format.make_csv_option()},
      .action = [options] {
        return Config::load()
            .and_then([&](const Config& config) { return refresh_node_sizes(*options, config); })
            .transform([&](const NodeSizes& sizes) {
              return print_sizes(sizes, options->format.get_format());
            });
      }};
}

}  // namespace jobfit
