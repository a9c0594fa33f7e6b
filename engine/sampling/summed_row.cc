#include "engine/sampling/summed_row.h"

#include <algorithm>
#include <array>
#include <optional>

namespace aethergraph {
namespace {

// A C-tree whose branches remember sums. A `Measure` has the memos' `key`, and
// methods that sum a chunk's entries and add two sums.
template <class Entry, class Measure>
class SummedTree : private CTree<Entry> {
 public:
  SummedTree(const Arena& arena, const Measure& measure)
      : CTree<Entry>(arena), measure_(measure) {}

  // Descends to a chunk, and returns its entries. It goes right at a branch if
  // `passes(separator, totals of the entries that are less)`. `before` gains
  // the totals of the entries before the chunk.
  template <class Totals>
  std::span<const Entry> Seek(Handle node, Totals& before,
                              const auto& passes) const {
    while (const auto* branch = this->BranchAt(node)) {
      const Totals less = {before.rank + branch->left_count,
                           Measure::Add(before.sum, LeftSum(*branch))};
      const bool right = passes(branch->separator, less);
      node = right ? branch->right : branch->left;
      before = right ? less : before;
    }
    return this->EntriesAt(node);
  }

  uint64_t Sum(Handle node) const {
    const auto* branch = this->BranchAt(node);
    return branch == nullptr
               ? measure_.Sum(this->EntriesAt(node))
               : Measure::Add(LeftSum(*branch), Sum(branch->right));
  }

 private:
  uint64_t LeftSum(const CTree<Entry>::Branch& branch) const {
    if (const std::optional<uint64_t> sum = branch.memo.Get(measure_.key)) {
      return *sum;
    }
    const uint64_t sum = Sum(branch.left);
    branch.memo.Set(measure_.key, sum);
    return sum;
  }

  const Measure measure_;
};

// Measures the deleted edges. Their sum may wrap around, as the base's may.
struct DeletedShares {
  static uint64_t Add(uint64_t a, uint64_t b) { return a + b; }
  uint64_t Of(uint32_t offset) const {
    return base_sums[offset + 1] - base_sums[offset];
  }
  uint64_t Sum(std::span<const uint32_t> offsets) const {
    uint64_t sum = 0;
    for (const uint32_t offset : offsets) sum += Of(offset);
    return sum;
  }

  uint64_t key;
  std::span<const uint64_t> base_sums;
};

// Measures the inserted edges. Their sum stops at kTooLarge, which is also the
// share of each edge of a chunk that has an invalid weight.
template <class Entry>
struct InsertedShares {
  using Shares = std::array<uint64_t, CTree<Entry>::kChunkEntries>;

  static uint64_t Add(uint64_t a, uint64_t b) {
    return std::min(a + b, WeightScale::kTooLarge);
  }
  Shares Of(std::span<const Entry> entries) const {
    std::array<RowEdge, Shares().size()> edges;
    for (size_t i = 0; i < entries.size(); ++i) {
      edges[i] = EdgeOf(entries[i], parts.edges.base().id_space);
    }
    const auto weights = parts.values.Weights(
        parts.snapshot, parts.weight, std::span(edges).first(entries.size()));
    Shares shares = {};
    for (size_t i = 0; i < entries.size(); ++i) {
      shares[i] = weights.ok() ? parts.scale.Share((*weights)[i])
                               : WeightScale::kTooLarge;
    }
    return shares;
  }
  uint64_t Sum(std::span<const Entry> entries) const {
    return std::ranges::fold_left(Of(entries), uint64_t{0}, Add);
  }

  uint64_t key;
  const SummedRow::Parts& parts;
};

}  // namespace

template <class Entry>
class SummedRow::Search {
 public:
  explicit Search(const SummedRow& owner)
      : owner_(owner),
        row_(owner.parts_.row),
        sums_(owner.parts_.base_sums),
        deleted_shares_{owner.key_, sums_},
        inserted_shares_{owner.key_, owner.parts_},
        deleted_(owner.parts_.edges.arena(), deleted_shares_),
        inserted_(owner.parts_.edges.arena(), inserted_shares_) {}

  // Returns the totals of the deleted ones among the first `place` base edges.
  Totals DeletedBefore(uint64_t place) const {
    Totals deleted;
    const auto is_passed = [&](uint32_t separator, const Totals&) {
      return separator <= place;
    };
    for (const uint32_t offset :
         deleted_.Seek(row_.deleted, deleted, is_passed)) {
      if (offset >= place) break;
      deleted = Plus(deleted, {1, deleted_shares_.Of(offset)});
    }
    return deleted;
  }

  uint64_t Sum() const {
    const uint64_t kept = Without(row_.base.degree, owner_.deleted_).sum;
    return inserted_shares_.Add(std::min(kept, WeightScale::kTooLarge),
                                inserted_.Sum(row_.inserted));
  }

  Found Find(uint64_t Totals::* member, uint64_t value) const {
    // The deleted edges before any entry that is still in question are at least
    // `fewest` and at most `most`. That decides most steps without a search.
    Totals fewest;
    Totals most = owner_.deleted_;
    // Returns whether the totals before `entry` are at most `value`, given
    // those of the entries before it.
    const auto passes = [&](const Entry& entry, const Totals& less) {
      const uint64_t all = Plus(Without(entry.place, {}), less).*member;
      if (!owner_.parts_.overflow) {
        if (all <= value + fewest.*member) return true;
        if (all > value + most.*member) return false;
      }
      const Totals deleted = DeletedBefore(entry.place);
      const bool passed = all - deleted.*member <= value;
      (passed ? fewest : most) = deleted;
      return passed;
    };
    Totals passed;
    const std::span<const Entry> entries =
        inserted_.Seek(row_.inserted, passed, passes);
    const auto shares = inserted_shares_.Of(entries);
    for (size_t i = 0; i < entries.size() && passes(entries[i], passed); ++i) {
      const Totals next = Plus(passed, {1, shares[i]});
      if (!passes(entries[i], next)) {
        const uint32_t place = entries[i].place;
        return {Plus(Without(place, DeletedBefore(place)), passed), shares[i]};
      }
      passed = next;
    }
    const Found kept = FindKept(member, value - passed.*member);
    return {Plus(kept.before, passed), kept.share};
  }

 private:
  static Totals Plus(const Totals& a, const Totals& b) {
    return {a.rank + b.rank, a.sum + b.sum};
  }

  // Returns the totals of the base row's first `place` edges, less `deleted`.
  Totals Without(uint64_t place, const Totals& deleted) const {
    return {place - deleted.rank, sums_[place] - sums_[0] - deleted.sum};
  }

  // Does what Find does, as if no edge had been inserted.
  Found FindKept(uint64_t Totals::* member, uint64_t value) const {
    // Narrow the search to a stretch of the base row without deleted edges.
    uint64_t begin = 0;
    uint64_t end = row_.base.degree;
    const auto narrow = [&](uint32_t offset, const Totals& less) {
      const bool passed = Without(offset, less).*member <= value;
      (passed ? begin : end) = offset;
      return passed;
    };
    Totals deleted;
    for (const uint32_t offset : deleted_.Seek(row_.deleted, deleted, narrow)) {
      if (!narrow(offset, deleted)) break;
      deleted = Plus(deleted, {1, deleted_shares_.Of(offset)});
      begin = uint64_t{offset} + 1;
    }
    const uint64_t rest = value - Without(begin, deleted).*member;
    const uint64_t offset =
        begin +
        (member == &Totals::rank
             ? rest
             : FindWeighted(sums_.subspan(begin, end - begin + 1), rest));
    return {Without(offset, deleted), sums_[offset + 1] - sums_[offset]};
  }

  const SummedRow& owner_;
  const LiveRow& row_;
  const std::span<const uint64_t> sums_;
  const DeletedShares deleted_shares_;
  const InsertedShares<Entry> inserted_shares_;
  const SummedTree<uint32_t, DeletedShares> deleted_;
  const SummedTree<Entry, InsertedShares<Entry>> inserted_;
};

SummedRow::SummedRow(const Parts& parts)
    : parts_(parts),
      key_(parts.snapshot.Version(parts.weight) << 16 |
           static_cast<uint16_t>(parts.scale.exponent())),
      ranks_{0, parts.edges.Degree(parts.row)} {
  WithEntryType(parts.edges.kind(), [&]<class Entry>() {
    const Search<Entry> search(*this);
    deleted_ = search.DeletedBefore(parts.row.base.degree);
    whole_ = {ranks_.degree, search.Sum()};
  });
}

bool SummedRow::Fits() const {
  return WeightScale::Fits(whole_.sum, whole_.rank);
}

SummedRow SummedRow::Part(const Row& ranks) const {
  SummedRow part = *this;
  part.origin_ = (*this)[ranks.first];
  part.ranks_ = {ranks_.first + ranks.first, ranks.degree};
  return part;
}

SummedRow::Found SummedRow::Find(uint64_t Totals::* member,
                                 uint64_t value) const {
  return last_ = WithEntryType(parts_.edges.kind(), [&]<class Entry>() {
           return Search<Entry>(*this).Find(member, value);
         });
}

uint64_t SummedRow::operator[](uint64_t i) const {
  const uint64_t rank = ranks_.first + i;
  if (i == 0) return origin_;
  if (rank == whole_.rank) return whole_.sum;
  if (rank == last_.before.rank) return last_.before.sum;
  if (rank == last_.before.rank + 1) return last_.before.sum + last_.share;
  return Find(&Totals::rank, rank).before.sum;
}

uint64_t FindWeighted(const SummedRow& row, uint64_t point) {
  return row.Find(&SummedRow::Totals::sum, row.origin_ + point).before.rank -
         row.ranks_.first;
}

}  // namespace aethergraph
