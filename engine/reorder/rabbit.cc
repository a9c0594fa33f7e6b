#include "engine/reorder/rabbit.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <new>
#include <numeric>
#include <span>
#include <utility>

#include "engine/base/job.h"
#include "engine/base/memory.h"
#include "engine/base/process.h"
#include "engine/base/scramble.h"
#include "engine/base/scratch.h"
#include "engine/base/status.h"
#include "engine/reorder/undirected_view.h"

namespace aethergraph {
namespace {

constexpr uint32_t kNone = UINT32_MAX;

// The edges from one community to another, which is known by its root.
struct Link {
  uint32_t node;
  float weight;
};

struct Proposal {
  std::vector<Link> links;
  uint32_t newest_child = kNone;  // Of those whose links it has.
  Link best = {kNone, 0};
  double second_gain = 0;  // The next best, which may be to stay.
};

// Sums links by node, in a table just large enough, which so stays in cache.
class LinkSums {
 public:
  std::vector<Link> Of(std::span<const Link> links) {
    places_.assign(std::bit_ceil(2 * links.size() + 2), kNone);
    const int shift = std::countl_zero(places_.size() - 1);
    sums_.clear();
    for (const Link& link : links) {
      size_t i = link.node * kGolden64 >> shift;
      while (places_[i] != kNone && sums_[places_[i]].node != link.node) {
        i = (i + 1) & (places_.size() - 1);
      }
      if (places_[i] == kNone) {
        places_[i] = sums_.size();
        sums_.push_back({link.node, 0});
      }
      sums_[places_[i]].weight += link.weight;
    }
    return sums_;
  }

 private:
  std::vector<uint32_t> places_;
  std::vector<Link> sums_;
};

class Rabbit {
 public:
  explicit Rabbit(const UndirectedView& graph) : graph_(graph) {}

  absl::Status Merge(size_t threads, Cancelled cancelled) {
    AG_RETURN_IF_ERROR(Start());
    // Small enough that few proposals of a round concern each other.
    const size_t round_size =
        std::clamp<size_t>(visits_.size() / 128, 1, 16384);
    std::vector<Proposal> proposals(round_size);
    std::vector<Worker> workers(std::min(threads, round_size / kShare + 1));
    for (std::span<const uint32_t> rest = visits_; !rest.empty();) {
      AG_RETURN_IF_ERROR(CheckCancelled(cancelled));
      const auto round = rest.first(std::min(round_size, rest.size()));
      rest = rest.subspan(round.size());
      AG_RETURN_IF_ERROR(ProposeAll(round, workers, proposals));
      for (size_t i = 0; i < round.size(); ++i) {
        Prefetch(&nodes_[round[std::min(i + kAhead, round.size() - 1)]]);
        Commit(round[i], workers[0], proposals[i]);
      }
    }
    return absl::OkStatus();
  }

  // Each node comes before its children, and they in the order that they
  // merged.
  std::vector<NodeOrder> Walk(const Schema& schema) const {
    std::vector<NodeOrder> orders(schema.node_types.size());
    for (size_t type = 0; type < orders.size(); ++type) {
      orders[type].partitions.resize(schema.node_types[type].count);
    }
    std::vector<uint32_t> stack;
    uint32_t partition = 0;
    for (uint32_t root = 0; root < graph_.num_nodes(); ++root) {
      if (roots_[root] != root) continue;
      for (stack = {root}; !stack.empty();) {
        const uint32_t node = stack.back();
        stack.pop_back();
        const size_t type = graph_.TypeOf(node);
        orders[type].order.push_back(node - graph_.first(type));
        orders[type].partitions[node - graph_.first(type)] = partition;
        for (uint32_t child = nodes_[node].newest_child; child != kNone;
             child = nodes_[child].older_sibling) {
          stack.push_back(child);
        }
      }
      ++partition;
    }
    return orders;
  }

 private:
  static constexpr size_t kShare = 64;  // The nodes a thread takes at a time.
  static constexpr size_t kAhead = 16;

  struct Node {
    double degree;  // Of its community.
    uint32_t newest_child;
    uint32_t older_sibling;
    uint32_t parked;  // Where its links wait for its parent's visit, or kNone.
    bool visited;
  };

  struct alignas(kCacheLine) Worker {
    std::vector<Link> links;
    LinkSums sums;
  };

  absl::Status Start() {
    const uint32_t count = graph_.num_nodes();
    AG_RETURN_IF_ERROR(nodes_.Resize(count));
    AG_RETURN_IF_ERROR(roots_.Resize(count));
    std::vector<uint64_t> keys(count);
    for (uint32_t node = 0; node < count; ++node) {
      uint64_t degree = 0;
      graph_.ForEachRun(node, [&](auto ids, uint32_t, uint32_t edges) {
        degree += ids.size() * edges;
      });
      nodes_[node] = {static_cast<double>(degree), kNone, kNone, kNone, false};
      roots_[node] = node;
      total_degree_ += nodes_[node].degree;
      keys[node] = std::min<uint64_t>(degree, UINT32_MAX) << 32 | node;
    }
    std::ranges::sort(keys);
    visits_.assign(keys.begin(), keys.end());  // Their low halves.
    return absl::OkStatus();
  }

  absl::Status ProposeAll(std::span<const uint32_t> round,
                          std::span<Worker> workers,
                          std::span<Proposal> proposals) {
    std::atomic<size_t> next = 0;
    return Job(workers.size()).ForEach(workers.size(), [&](size_t number) {
      Worker& worker = workers[number];
      for (size_t begin = 0; (begin = next.fetch_add(kShare)) < round.size();) {
        for (size_t i = begin; i < std::min(begin + kShare, round.size());
             ++i) {
          PrefetchRows(round[std::min(i + 4, round.size() - 1)]);
          worker.links.clear();
          graph_.ForEachRun(round[i], [&](auto ids, uint32_t first,
                                          uint32_t edges) {
            for (const NodeId id : ids) {
              Prefetch(&roots_[first + id]);
              worker.links.push_back({first + id, static_cast<float>(edges)});
            }
          });
          Propose(round[i], kNone, worker, proposals[i]);
        }
      }
      return absl::OkStatus();
    });
  }

  void PrefetchRows(uint32_t node) const {
    Prefetch(&nodes_[node]);
    graph_.ForEachRun(
        node, [](auto ids, uint32_t, uint32_t) { Prefetch(ids.data()); });
  }

  // From the worker's links, and those of the children newer than `counted`.
  void Propose(uint32_t node, uint32_t counted, Worker& worker, Proposal& out) {
    std::vector<Link>& links = worker.links;
    out.newest_child = nodes_[node].newest_child;
    for (uint32_t child = out.newest_child; child != counted;
         child = nodes_[child].older_sibling) {
      const std::vector<Link>& more = parked_[nodes_[child].parked];
      links.insert(links.end(), more.begin(), more.end());
    }
    for (size_t i = 0; i < links.size(); ++i) {
      Prefetch(&roots_[links[std::min(i + kAhead, links.size() - 1)].node]);
      links[i].node = RootOf(links[i].node);
    }
    std::erase_if(links, [&](const Link& link) { return link.node == node; });
    out.links = worker.sums.Of(links);

    out.best = {kNone, 0};
    out.second_gain = 0;
    double best_gain = 0;
    for (size_t i = 0; i < out.links.size(); ++i) {
      const Link& ahead = out.links[std::min(i + kAhead, out.links.size() - 1)];
      // No gain is above its link's weight.
      if (ahead.weight > out.second_gain) Prefetch(&nodes_[ahead.node]);
      const Link& link = out.links[i];
      if (link.weight <= out.second_gain) continue;
      const double gain = Gain(node, link);
      out.second_gain = std::max(out.second_gain, std::min(gain, best_gain));
      // Ties go by id, so that the order of a row does not show.
      if (gain > best_gain ||
          (gain == best_gain && gain > 0 && link.node < out.best.node)) {
        best_gain = gain;
        out.best = link;
      }
    }
  }

  // In modularity, times half the total degree.
  double Gain(uint32_t node, const Link& link) const {
    return link.weight -
           nodes_[node].degree * nodes_[link.node].degree / total_degree_;
  }

  // Halves the path. Threads may race here, but every write names an ancestor.
  uint32_t RootOf(uint32_t node) const {
    constexpr auto kRelaxed = std::memory_order_relaxed;
    while (true) {
      const std::atomic_ref above(roots_[node]);
      const uint32_t parent = above.load(kRelaxed);
      node = std::atomic_ref(roots_[parent]).load(kRelaxed);
      if (node == parent) return node;
      above.store(node, kRelaxed);
    }
  }

  bool IsStale(uint32_t node, const Proposal& proposal) const {
    if (nodes_[node].newest_child != proposal.newest_child) return true;
    const Link& best = proposal.best;
    if (best.node == kNone) return false;
    const double gain = Gain(node, best);
    return roots_[best.node] != best.node || gain <= 0 ||
           gain < proposal.second_gain;
  }

  void Commit(uint32_t node, Worker& worker, Proposal& proposal) {
    if (IsStale(node, proposal)) {
      worker.links.assign(proposal.links.begin(), proposal.links.end());
      Propose(node, proposal.newest_child, worker, proposal);
    }
    Node& own = nodes_[node];
    own.visited = true;
    for (uint32_t child = own.newest_child; child != kNone;
         child = nodes_[child].older_sibling) {
      parked_[nodes_[child].parked] = std::vector<Link>();
    }
    if (proposal.best.node == kNone) return;
    Node& parent = nodes_[roots_[node] = proposal.best.node];
    parent.degree += own.degree;
    own.older_sibling = std::exchange(parent.newest_child, node);
    if (parent.visited) return;
    own.parked = parked_.size();
    parked_.push_back(std::move(proposal.links));
  }

  const UndirectedView& graph_;
  std::vector<uint32_t> visits_;
  Scratch<Node> nodes_;
  Scratch<uint32_t> roots_;  // An ancestor of each node; of a root, itself.
  std::vector<std::vector<Link>> parked_;
  double total_degree_ = 0;
};

}  // namespace

absl::StatusOr<std::vector<NodeOrder>> RabbitOrder(const StaticGraph& graph,
                                                   size_t threads,
                                                   Cancelled cancelled) try {
  AG_ASSIGN_OR_RETURN(const UndirectedView view, UndirectedView::Of(graph));
  Rabbit rabbit(view);
  AG_RETURN_IF_ERROR(
      rabbit.Merge(threads > 0 ? threads : AvailableCores(), cancelled));
  return rabbit.Walk(graph.schema());
} catch (const std::bad_alloc&) {
  return OutOfMemory();
}

}  // namespace aethergraph
