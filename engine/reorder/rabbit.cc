#include "engine/reorder/rabbit.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <new>
#include <numeric>
#include <span>
#include <utility>

#include "engine/base/scramble.h"
#include "engine/base/status.h"
#include "engine/memory/arena.h"
#include "engine/memory/memory.h"
#include "engine/memory/scratch.h"
#include "engine/os/process.h"
#include "engine/reorder/undirected_view.h"
#include "engine/threads/job.h"

namespace aethergraph {
namespace {

constexpr uint32_t kNone = UINT32_MAX;

// The edges from one community to another: a node of the other community,
// usually its root, and the number of edges.
struct Link {
  uint32_t node;
  float weight;
};

// When a node merges into a parent that has not been visited, its links are
// kept until the parent's visit, in a linked list of these arena slots.
struct PendingLinks {
  Handle older;
  uint32_t count;
  std::array<Link, 7> links;
};

// The merge that is proposed for one node, and what it was computed from.
struct Proposal {
  std::vector<Link> links;    // One for each neighboring community.
  std::vector<Handle> slots;  // The slots of pending links that were read.
  Handle pending = kNull;     // The newest of those slots.
  Link best = {kNone, 0};     // The community to join, or kNone.
  // The gain of the second-best choice. Not merging is a choice, with gain 0.
  double second_gain = 0;
};

// Adds up the weights of links to the same node. Its hash table is sized for
// each call, so that it stays in the cache.
class LinkSums {
 public:
  void Sum(std::span<const Link> links, std::vector<Link>& sums) {
    table_.assign(std::bit_ceil(2 * links.size() + 2), kNone);
    const int shift = std::countl_zero(table_.size() - 1);
    sums.clear();
    for (const Link& link : links) {
      size_t i = link.node * kGolden64 >> shift;
      while (table_[i] != kNone && sums[table_[i]].node != link.node) {
        i = (i + 1) & (table_.size() - 1);
      }
      if (table_[i] == kNone) {
        table_[i] = sums.size();
        sums.push_back({link.node, 0});
      }
      sums[table_[i]].weight += link.weight;
    }
  }

 private:
  std::vector<uint32_t> table_;  // Indexes into `sums`, or kNone.
};

// One run of the algorithm: call Merge, and then Walk.
class Rabbit {
 public:
  explicit Rabbit(const UndirectedView& graph) : graph_(graph) {}

  // Visits every node, and so builds the forest of merges.
  absl::Status Merge(size_t threads, Cancelled cancelled) {
    AG_RETURN_IF_ERROR(Initialize());
    // A round is small enough that few of its proposals affect each other.
    const size_t round_size =
        std::clamp<size_t>(visit_order_.size() / 128, 1, 16384);
    std::vector<Proposal> proposals(round_size);
    std::vector<Worker> workers(
        std::min(threads, round_size / kNodesPerTask + 1));
    for (std::span<const uint32_t> rest = visit_order_; !rest.empty();) {
      AG_RETURN_IF_ERROR(CheckCancelled(cancelled));
      const auto round = rest.first(std::min(round_size, rest.size()));
      rest = rest.subspan(round.size());
      AG_RETURN_IF_ERROR(ProposeAll(round, workers, proposals));
      for (size_t i = 0; i < round.size(); ++i) {
        const size_t ahead = std::min(i + kPrefetchDistance, round.size() - 1);
        Prefetch(&nodes_[round[ahead]]);
        Prefetch(&degrees_[round[ahead]]);
        if (const uint32_t best = proposals[ahead].best.node; best != kNone) {
          Prefetch(&nodes_[best]);
          Prefetch(&degrees_[best]);
          Prefetch(&ancestors_[best]);
        }
        Commit(round[i], workers[0], proposals[i]);
      }
      arena_.Advance(0, 0);
    }
    return absl::OkStatus();
  }

  // Numbers the nodes by a depth-first walk of the forest. Each node comes
  // before its children, which come in the order in which they merged.
  std::vector<NodeOrder> Walk(const Schema& schema) const {
    std::vector<NodeOrder> orders(schema.node_types.size());
    for (size_t type = 0; type < orders.size(); ++type) {
      orders[type].partitions.resize(schema.node_types[type].count);
    }
    std::vector<uint32_t> stack;
    uint32_t partition = 0;
    for (uint32_t root = 0; root < graph_.num_nodes(); ++root) {
      if (ancestors_[root] != root) continue;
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
  // How many nodes of a round a thread takes at a time.
  static constexpr size_t kNodesPerTask = 64;
  static constexpr size_t kPrefetchDistance = 16;
  static constexpr auto kRelaxed = std::memory_order_relaxed;

  // A node's place in the forest of merges.
  struct Node {
    uint32_t newest_child;
    uint32_t older_sibling;
    Handle pending;  // The newest slot of its children's pending links.
    bool visited;
  };

  // One thread's scratch space.
  struct alignas(kCacheLine) Worker {
    std::vector<Link> links;
    LinkSums sums;
  };

  absl::Status Initialize() {
    const uint32_t count = graph_.num_nodes();
    AG_RETURN_IF_ERROR(nodes_.Resize(count));
    AG_RETURN_IF_ERROR(ancestors_.Resize(count));
    AG_RETURN_IF_ERROR(degrees_.Resize(count));
    std::vector<uint64_t> keys(count);
    for (uint32_t node = 0; node < count; ++node) {
      uint64_t degree = 0;
      graph_.ForEachRun(node, [&](auto ids, uint32_t, uint32_t edges) {
        degree += ids.size() * edges;
      });
      degrees_[node] = static_cast<double>(degree);
      nodes_[node] = {kNone, kNone, kNull, false};
      ancestors_[node] = node;
      total_degree_ += degrees_[node];
      keys[node] = std::min<uint64_t>(degree, UINT32_MAX) << 32 | node;
    }
    std::ranges::sort(keys);
    // The low half of a key is its node.
    visit_order_.assign(keys.begin(), keys.end());
    return absl::OkStatus();
  }

  // Sets proposals[i] for each node round[i], on a thread for each worker.
  absl::Status ProposeAll(std::span<const uint32_t> round,
                          std::span<Worker> workers,
                          std::span<Proposal> proposals) {
    std::atomic<size_t> next = 0;
    return Job(workers.size()).ForEach(workers.size(), [&](size_t number) {
      Worker& worker = workers[number];
      for (size_t begin = 0;
           (begin = next.fetch_add(kNodesPerTask)) < round.size();) {
        for (size_t i = begin;
             i < std::min(begin + kNodesPerTask, round.size()); ++i) {
          if (i % kPrefetchDistance == 0) {
            PrefetchPendingLinks(round.subspan(
                i, std::min(kPrefetchDistance, round.size() - i)));
          }
          PrefetchRows(round[std::min(i + 4, round.size() - 1)]);
          worker.links.clear();
          graph_.ForEachRun(round[i], [&](auto ids, uint32_t first,
                                          uint32_t edges) {
            for (const NodeId id : ids) {
              Prefetch(&ancestors_[first + id]);
              worker.links.push_back({first + id, static_cast<float>(edges)});
            }
          });
          Propose(round[i], kNull, worker, proposals[i]);
        }
      }
      return absl::OkStatus();
    });
  }

  void PrefetchRows(uint32_t node) const {
    Prefetch(&nodes_[node]);
    Prefetch(&degrees_[node]);
    graph_.ForEachRun(
        node, [](auto ids, uint32_t, uint32_t) { Prefetch(ids.data()); });
  }

  // Prefetches the nodes' pending links. It advances all the lists together, so
  // that their cache misses overlap.
  void PrefetchPendingLinks(std::span<const uint32_t> nodes) const {
    std::array<Handle, kPrefetchDistance> slots = {};
    std::ranges::transform(nodes, slots.begin(),
                           [&](uint32_t node) { return nodes_[node].pending; });
    for (Handle any = 1; any != kNull;) {
      any = kNull;
      for (Handle& slot : slots) {
        slot = arena_.At<PendingLinks>(slot).older;
        arena_.Prefetch(slot);
        any |= slot;
      }
    }
  }

  // Finds the best merge for `node`. It considers `worker.links`, and the
  // node's pending links that are newer than the slot `counted`.
  void Propose(uint32_t node, Handle counted, Worker& worker, Proposal& out) {
    std::vector<Link>& links = worker.links;
    out.pending = nodes_[node].pending;
    for (Handle slot = out.pending; slot != counted;) {
      const PendingLinks& more = arena_.At<PendingLinks>(slot);
      links.append_range(std::span(more.links).first(more.count));
      out.slots.push_back(std::exchange(slot, more.older));
    }
    const auto later = [&](size_t i) {
      return links[std::min(i, links.size() - 1)].node;
    };
    for (size_t i = 0; i < links.size(); ++i) {
      Prefetch(&ancestors_[later(i + 2 * kPrefetchDistance)]);
      Prefetch(
          &ancestors_[std::atomic_ref(ancestors_[later(i + kPrefetchDistance)])
                          .load(kRelaxed)]);
      links[i].node = RootOf(links[i].node);
    }
    std::erase_if(links, [&](const Link& link) { return link.node == node; });
    worker.sums.Sum(links, out.links);

    out.best = {kNone, 0};
    out.second_gain = 0;
    double best_gain = 0;
    for (size_t i = 0; i < std::min(kPrefetchDistance, out.links.size()); ++i) {
      Prefetch(&degrees_[out.links[i].node]);
    }
    for (size_t i = 0; i < out.links.size(); ++i) {
      const Link& ahead =
          out.links[std::min(i + kPrefetchDistance, out.links.size() - 1)];
      // A link's gain never exceeds its weight, so a light link can be skipped.
      if (ahead.weight > out.second_gain) Prefetch(&degrees_[ahead.node]);
      const Link& link = out.links[i];
      if (link.weight <= out.second_gain) continue;
      const double gain = Gain(node, link);
      out.second_gain = std::max(out.second_gain, std::min(gain, best_gain));
      // The lower id wins a tie, so that the result does not depend on the
      // order of a row.
      if (gain > best_gain ||
          (gain == best_gain && gain > 0 && link.node < out.best.node)) {
        best_gain = gain;
        out.best = link;
      }
    }
  }

  // Returns the gain in modularity from merging `node` along `link`, multiplied
  // by half the total degree.
  double Gain(uint32_t node, const Link& link) const {
    return link.weight - degrees_[node] * degrees_[link.node] / total_degree_;
  }

  // Returns the root of the node's community, with path halving as in
  // union-find. Threads may race here, which is harmless because every write
  // stores an ancestor.
  uint32_t RootOf(uint32_t node) const {
    while (true) {
      const std::atomic_ref above(ancestors_[node]);
      const uint32_t parent = above.load(kRelaxed);
      node = std::atomic_ref(ancestors_[parent]).load(kRelaxed);
      if (node == parent) return node;
      above.store(node, kRelaxed);
    }
  }

  // Whether the commits since `proposal` was computed may have changed the best
  // merge.
  bool IsStale(uint32_t node, const Proposal& proposal) const {
    if (nodes_[node].pending != proposal.pending) return true;
    const Link& best = proposal.best;
    if (best.node == kNone) return false;
    const double gain = Gain(node, best);
    return ancestors_[best.node] != best.node || gain <= 0 ||
           gain < proposal.second_gain;
  }

  // Performs the node's proposed merge, if any, after recomputing a stale
  // proposal.
  void Commit(uint32_t node, Worker& worker, Proposal& proposal) {
    if (IsStale(node, proposal)) {
      worker.links.assign(proposal.links.begin(), proposal.links.end());
      Propose(node, proposal.pending, worker, proposal);
    }
    Node& own = nodes_[node];
    own.visited = true;
    for (const Handle slot : proposal.slots) arena_.Retire(slot);
    proposal.slots.clear();
    if (proposal.best.node == kNone) return;
    Node& parent = nodes_[ancestors_[node] = proposal.best.node];
    degrees_[proposal.best.node] += degrees_[node];
    own.older_sibling = std::exchange(parent.newest_child, node);
    if (!parent.visited) AddPendingLinks(proposal.links, parent.pending);
  }

  // Adds `links` to the front of the list whose head is `newest`.
  void AddPendingLinks(std::span<const Link> links, Handle& newest) {
    while (!links.empty()) {
      const Handle slot = arena_.Allocate();
      PendingLinks& pending = arena_.At<PendingLinks>(slot);
      pending.older = std::exchange(newest, slot);
      pending.count = std::min(links.size(), pending.links.size());
      std::ranges::copy(links.first(pending.count), pending.links.begin());
      links = links.subspan(pending.count);
    }
  }

  const UndirectedView& graph_;
  std::vector<uint32_t> visit_order_;
  Scratch<Node> nodes_;
  Scratch<double> degrees_;  // The total degree of each root's community.
  // An ancestor of each node. A root's entry is the root itself.
  Scratch<uint32_t> ancestors_;
  Arena arena_;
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
