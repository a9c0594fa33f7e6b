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

// The edges from one community to another, which is known by its root.
struct Link {
  uint32_t node;
  float weight;
};

// Links that wait for the visit of the node that their own has merged into.
struct Parked {
  Handle older;
  uint32_t count;
  std::array<Link, 7> links;
};

struct Proposal {
  std::vector<Link> links;
  std::vector<Handle> slots;  // Of the parked links that it has.
  Handle parked = kNull;      // The newest of them.
  Link best = {kNone, 0};
  double second_gain = 0;  // The next best, which may be to stay.
};

// Sums links by node, in a table just large enough, which so stays in cache.
class LinkSums {
 public:
  void Sum(std::span<const Link> links, std::vector<Link>& sums) {
    places_.assign(std::bit_ceil(2 * links.size() + 2), kNone);
    const int shift = std::countl_zero(places_.size() - 1);
    sums.clear();
    for (const Link& link : links) {
      size_t i = link.node * kGolden64 >> shift;
      while (places_[i] != kNone && sums[places_[i]].node != link.node) {
        i = (i + 1) & (places_.size() - 1);
      }
      if (places_[i] == kNone) {
        places_[i] = sums.size();
        sums.push_back({link.node, 0});
      }
      sums[places_[i]].weight += link.weight;
    }
  }

 private:
  std::vector<uint32_t> places_;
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
        const size_t ahead = std::min(i + kAhead, round.size() - 1);
        Prefetch(&nodes_[round[ahead]]);
        Prefetch(&degrees_[round[ahead]]);
        if (const uint32_t best = proposals[ahead].best.node; best != kNone) {
          Prefetch(&nodes_[best]);
          Prefetch(&degrees_[best]);
          Prefetch(&roots_[best]);
        }
        Commit(round[i], workers[0], proposals[i]);
      }
      arena_.Advance(0, 0);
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
  static constexpr auto kRelaxed = std::memory_order_relaxed;

  struct Node {
    uint32_t newest_child;
    uint32_t older_sibling;
    Handle parked;  // The newest of its children's.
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
    AG_RETURN_IF_ERROR(degrees_.Resize(count));
    std::vector<uint64_t> keys(count);
    for (uint32_t node = 0; node < count; ++node) {
      uint64_t degree = 0;
      graph_.ForEachRun(node, [&](auto ids, uint32_t, uint32_t edges) {
        degree += ids.size() * edges;
      });
      degrees_[node] = static_cast<double>(degree);
      nodes_[node] = {kNone, kNone, kNull, false};
      roots_[node] = node;
      total_degree_ += degrees_[node];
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
          if (i % kAhead == 0) {
            PrefetchParked(
                round.subspan(i, std::min(kAhead, round.size() - i)));
          }
          PrefetchRows(round[std::min(i + 4, round.size() - 1)]);
          worker.links.clear();
          graph_.ForEachRun(round[i], [&](auto ids, uint32_t first,
                                          uint32_t edges) {
            for (const NodeId id : ids) {
              Prefetch(&roots_[first + id]);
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

  // A step along every list at a time, so that their cache misses overlap.
  void PrefetchParked(std::span<const uint32_t> nodes) const {
    std::array<Handle, kAhead> slots = {};
    std::ranges::transform(nodes, slots.begin(),
                           [&](uint32_t node) { return nodes_[node].parked; });
    for (Handle any = 1; any != kNull;) {
      any = kNull;
      for (Handle& slot : slots) {
        slot = arena_.At<Parked>(slot).older;
        arena_.Prefetch(slot);
        any |= slot;
      }
    }
  }

  // From the worker's links, and those parked after `counted`.
  void Propose(uint32_t node, Handle counted, Worker& worker, Proposal& out) {
    std::vector<Link>& links = worker.links;
    out.parked = nodes_[node].parked;
    for (Handle slot = out.parked; slot != counted;) {
      const Parked& more = arena_.At<Parked>(slot);
      links.append_range(std::span(more.links).first(more.count));
      out.slots.push_back(std::exchange(slot, more.older));
    }
    const auto later = [&](size_t i) {
      return links[std::min(i, links.size() - 1)].node;
    };
    for (size_t i = 0; i < links.size(); ++i) {
      Prefetch(&roots_[later(i + 2 * kAhead)]);
      Prefetch(
          &roots_[std::atomic_ref(roots_[later(i + kAhead)]).load(kRelaxed)]);
      links[i].node = RootOf(links[i].node);
    }
    std::erase_if(links, [&](const Link& link) { return link.node == node; });
    worker.sums.Sum(links, out.links);

    out.best = {kNone, 0};
    out.second_gain = 0;
    double best_gain = 0;
    for (size_t i = 0; i < std::min(kAhead, out.links.size()); ++i) {
      Prefetch(&degrees_[out.links[i].node]);
    }
    for (size_t i = 0; i < out.links.size(); ++i) {
      const Link& ahead = out.links[std::min(i + kAhead, out.links.size() - 1)];
      // No gain is above its link's weight.
      if (ahead.weight > out.second_gain) Prefetch(&degrees_[ahead.node]);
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
    return link.weight - degrees_[node] * degrees_[link.node] / total_degree_;
  }

  // Halves the path. Threads may race here, but every write names an ancestor.
  uint32_t RootOf(uint32_t node) const {
    while (true) {
      const std::atomic_ref above(roots_[node]);
      const uint32_t parent = above.load(kRelaxed);
      node = std::atomic_ref(roots_[parent]).load(kRelaxed);
      if (node == parent) return node;
      above.store(node, kRelaxed);
    }
  }

  bool IsStale(uint32_t node, const Proposal& proposal) const {
    if (nodes_[node].parked != proposal.parked) return true;
    const Link& best = proposal.best;
    if (best.node == kNone) return false;
    const double gain = Gain(node, best);
    return roots_[best.node] != best.node || gain <= 0 ||
           gain < proposal.second_gain;
  }

  void Commit(uint32_t node, Worker& worker, Proposal& proposal) {
    if (IsStale(node, proposal)) {
      worker.links.assign(proposal.links.begin(), proposal.links.end());
      Propose(node, proposal.parked, worker, proposal);
    }
    Node& own = nodes_[node];
    own.visited = true;
    for (const Handle slot : proposal.slots) arena_.Retire(slot);
    proposal.slots.clear();
    if (proposal.best.node == kNone) return;
    Node& parent = nodes_[roots_[node] = proposal.best.node];
    degrees_[proposal.best.node] += degrees_[node];
    own.older_sibling = std::exchange(parent.newest_child, node);
    if (!parent.visited) Park(proposal.links, parent.parked);
  }

  void Park(std::span<const Link> links, Handle& newest) {
    while (!links.empty()) {
      const Handle slot = arena_.Allocate();
      Parked& parked = arena_.At<Parked>(slot);
      parked.older = std::exchange(newest, slot);
      parked.count = std::min(links.size(), parked.links.size());
      std::ranges::copy(links.first(parked.count), parked.links.begin());
      links = links.subspan(parked.count);
    }
  }

  const UndirectedView& graph_;
  std::vector<uint32_t> visits_;
  Scratch<Node> nodes_;
  Scratch<double> degrees_;  // Of each root's community.
  Scratch<uint32_t> roots_;  // An ancestor of each node; of a root, itself.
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
