#include "engine/import/building/numbering.h"

#include <atomic>
#include <bit>
#include <cmath>
#include <utility>

#include "absl/strings/ascii.h"
#include "engine/base/status.h"
#include "engine/graph/external.h"

namespace aethergraph {
namespace {

// A token of at least this value stands for entry `token - kFirstEntry` of the
// dictionary.
constexpr NodeId kFirstEntry = Dictionary::kMaxSize;

constexpr std::array kRoleNames = {"source", "destination", "node", "id"};

// An entry of the dictionary with its sort key. Keys order integers completely,
// and strings by the eight bytes after those that all of them start with.
struct KeyedEntry {
  uint64_t key;
  uint32_t entry;
};

constexpr uint64_t kSignBit = uint64_t{1} << 63;

uint64_t KeyOf(std::string_view text, ExternalIds kind) {
  uint64_t key = 0;
  if (kind == ExternalIds::kText) {
    text.copy(reinterpret_cast<char*>(&key), sizeof(key));
    return std::byteswap(key);
  }
  key = static_cast<uint64_t>(ToInteger(text).value_or(0));
  return kind == ExternalIds::kInt64 ? key ^ kSignBit : key;
}

// Returns how many bytes all entries start with, as "customer-" may be.
size_t CommonPrefix(Dictionary::Entries dictionary) {
  std::string_view common = dictionary.size() > 0 ? dictionary[0] : "";
  for (uint32_t i = 1; i < dictionary.size() && !common.empty(); ++i) {
    common = {common.begin(), std::ranges::mismatch(common, dictionary[i]).in1};
  }
  return common.size();
}

// Returns a KeyedEntry for each entry, in ascending order of id.
absl::StatusOr<Buffer> SortEntries(Dictionary::Entries dictionary,
                                   ExternalIds kind, Job& job) {
  AG_ASSIGN_OR_RETURN(Buffer buffer, AllocateFor<KeyedEntry>(dictionary.size(),
                                                             Access::kRandom));
  const size_t skipped =
      kind == ExternalIds::kText ? CommonPrefix(dictionary) : 0;
  for (uint32_t entry = 0; KeyedEntry& keyed : buffer.As<KeyedEntry>()) {
    keyed = {KeyOf(dictionary[entry].substr(skipped), kind), entry};
    ++entry;
  }
  const auto less = [&](const KeyedEntry& a, const KeyedEntry& b) {
    return a.key != b.key ? a.key < b.key
                          : dictionary[a.entry] < dictionary[b.entry];
  };
  // Split at medians until each thread has a part to sort.
  std::vector<std::span<KeyedEntry>> parts = {buffer.As<KeyedEntry>()};
  while (parts.size() < job.threads() && parts[0].size() > 1 << 16) {
    const size_t count = parts.size();
    parts.resize(2 * count);
    AG_RETURN_IF_ERROR(job.ForEach(count, [&](size_t i) {
      const size_t half = parts[i].size() / 2;
      parts[count + i] = parts[i].subspan(half);
      std::ranges::nth_element(parts[i], parts[count + i].begin(), less);
      parts[i] = parts[i].first(half);
      return absl::OkStatus();
    }));
  }
  AG_RETURN_IF_ERROR(job.ForEach(parts.size(), [&](size_t i) {
    std::ranges::sort(parts[i], less);
    return absl::OkStatus();
  }));
  return buffer;
}

// Numbers string ids in `sorted` order. Sets `nodes[entry]` to each entry's
// node id, and returns the IdMap.
absl::StatusOr<IdMap> MapTexts(Dictionary::Entries dictionary,
                               std::span<const KeyedEntry> sorted,
                               std::span<NodeId> nodes) {
  IdMap map = {{DType::kUInt8, {dictionary.bytes.size()}, {}},
               {DType::kUInt64, {sorted.size()}, {}}};
  AG_ASSIGN_OR_RETURN(map.ids.data, Allocate(dictionary.bytes.size()));
  AG_ASSIGN_OR_RETURN(map.ends.data, AllocateFor<uint64_t>(sorted.size()));
  for (uint64_t node = 0, end = 0; node < sorted.size(); ++node) {
    const std::string_view text = dictionary[sorted[node].entry];
    end += text.copy(map.ids.As<char>().data() + end, text.size());
    map.ends.As<uint64_t>()[node] = end;
    nodes[sorted[node].entry] = node;
  }
  return map;
}

// Does for integer ids what MapTexts does for strings.
absl::StatusOr<IdMap> MapIntegers(ExternalIds kind,
                                  std::span<const KeyedEntry> sorted,
                                  std::span<NodeId> nodes) {
  const bool is_signed = kind == ExternalIds::kInt64;
  AG_ASSIGN_OR_RETURN(const Buffer ids, AllocateFor<uint64_t>(sorted.size()));
  uint64_t count = 0;
  for (size_t i = 0; i < sorted.size(); ++i) {
    // Several entries may spell one number, such as "7", "007" and "7.0".
    if (i == 0 || sorted[i].key != sorted[i - 1].key) {
      ids.As<uint64_t>()[count++] = sorted[i].key ^ (is_signed ? kSignBit : 0);
    }
    nodes[sorted[i].entry] = count - 1;
  }
  return IdMap{{is_signed ? DType::kInt64 : DType::kUInt64,
                {count},
                ids.Slice(0, count * sizeof(uint64_t))}};
}

// Replaces each token that stands for a dictionary entry with `nodes[entry]`.
absl::Status ReplaceEntryTokens(std::span<const std::span<NodeId>> tokens,
                                std::span<const NodeId> nodes, Job& job) {
  return job.ForEach(nodes.empty() ? 0 : tokens.size(), [&](size_t i) {
    for (NodeId& token : tokens[i]) {
      if (token >= kFirstEntry) token = nodes[token - kFirstEntry];
    }
    return job.Advance(tokens[i].size());
  });
}

bool HasLeadingZero(const Cell& cell) {
  const auto* text = std::get_if<std::string_view>(&cell);
  return text != nullptr && text->size() > 1 && (*text)[0] == '0' &&
         absl::ascii_isdigit((*text)[1]);
}

}  // namespace

absl::Status Numbering::CheckText(std::string_view text) {
  if (text.size() > kMaxExternalIdBytes) {
    return OverLimit("an id has at most ", kMaxExternalIdBytes, " bytes");
  }
  if (text.starts_with("{\"") || text.starts_with("{'") || text == "{}") {
    return Invalid(Quote(text),
                   " is no id, but JSON or a dictionary, which is not read");
  }
  if (std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; })) {
    return absl::OkStatus();
  }
  if (!IsUtf8(text)) {
    return Invalid(Quote(text), " is not UTF-8; save the file as UTF-8");
  }
  if (std::ranges::none_of(text, absl::ascii_iscntrl)) return absl::OkStatus();
  return Invalid(Quote(text),
                 " has a tab, a line break or another control character");
}

std::string Numbering::Advice(std::string_view mode) const {
  return type_.empty() ? absl::StrCat("pass --ids ", mode)
                       : absl::StrCat("set ids = \"", mode, "\" under [nodes.",
                                      type_, "]");
}

Numbering::Tokens::Tokens(Numbering& numbering, Role role,
                          const ScannedBlock& scanned)
    : numbering_(numbering),
      role_(role),
      scanned_(scanned),
      first_(numbering.range_ ? numbering.range_->first : 0),
      num_small_(numbering.range_ ? numbering.range_->count : kFirstEntry) {}

absl::Status Numbering::Tokens::AddOther(const Cell& cell, uint64_t row) {
  const char* role = kRoleNames[std::to_underlying(role_)];
  if (IsMissing(cell)) {
    const std::string text = ToText(cell);
    return Invalid("the ", role, " is missing",
                   text.empty() ? "" : ": " + Quote(text));
  }
  if (const auto& range = numbering_.range_) {
    return At(role, AddInRange(cell, *range));
  }
  tokens_.push_back(kFirstEntry + texts_.ends.size());
  if (numbering_.mode_ != IdMode::kText) UpdateStats(cell, row);
  const auto* text = std::get_if<std::string_view>(&cell);
  if (text == nullptr) {
    // Different ids may have been rounded to this one.
    if (const auto* real = std::get_if<double>(&cell);
        real != nullptr && std::isfinite(*real) && std::abs(*real) >= 0x1p53) {
      return Invalid(role, ": ", Quote(ToText(cell)),
                     " is too large to read exactly; store the ids as text");
    }
    texts_.Add(ToText(cell));
    return absl::OkStatus();
  }
  texts_.Add(*text);
  return At(role, CheckText(*text));
}

absl::Status Numbering::Tokens::AddInRange(const Cell& cell,
                                           const DeclaredNodes& range) {
  AG_ASSIGN_OR_RETURN(const Integer id, ToInteger(cell));
  if (id < range.first || id - range.first >= range.count) {
    return OutOfRange("id ", ToText(cell), " is out of range: there are ",
                      range.count, " nodes, counted from ", range.first);
  }
  AddSmall(id - range.first);
  return absl::OkStatus();
}

void Numbering::Tokens::UpdateStats(const Cell& cell, uint64_t row) {
  const auto note = [&](Earliest<absl::Status>& earliest,
                        const auto&... cause) {
    earliest = {Invalid(scanned_.table.Place(row), ": ",
                        kRoleNames[std::to_underlying(role_)], ": ", cause...),
                {scanned_.index, row}};
  };
  const bool is_word = IsWord(cell);
  stats_.words += is_word ? 1 : 0;
  if (is_word && stats_.not_integer.value) return;
  const absl::StatusOr<Integer> id = ToInteger(cell);
  if (!id.ok()) {
    if (stats_.not_integer.value) return;
    return note(stats_.not_integer, id.status().message(),
                "; if the ids are strings, ", numbering_.Advice("string"));
  }
  stats_.lowest = std::min(stats_.lowest, *id);
  stats_.highest = std::max(stats_.highest, *id);
  if (*id < 0 && !stats_.negative.value) {
    note(stats_.negative, "node id ", ToText(cell),
         " is negative; if that is meant, ", numbering_.Advice("map"));
  }
  if (!stats_.leading_zero.value && HasLeadingZero(cell)) {
    note(stats_.leading_zero, Quote(ToText(cell)),
         " may be a number or a code; ", numbering_.Advice("string"),
         " to keep its zeros, or \"map\" to drop them");
  }
}

absl::StatusOr<std::vector<NodeId>> Numbering::Tokens::Finish() && {
  AG_ASSIGN_OR_RETURN(const std::vector<uint32_t> entries,
                      numbering_.dictionary_.Intern(texts_));
  for (size_t i = 0; i < (entries.empty() ? 0 : tokens_.size()); ++i) {
    if (tokens_[i] >= kFirstEntry) {
      tokens_[i] = kFirstEntry + entries[tokens_[i] - kFirstEntry];
    }
  }
  stats_.ids = tokens_.size() - repeats_;
  stats_.highest = std::max(stats_.highest, Integer{small_end_} - 1);
  const MutexLock lock(numbering_.mutex_);
  numbering_.stats_by_role_[std::to_underlying(role_)].Add(stats_);
  return std::move(tokens_);
}

void Numbering::IdStats::Add(const IdStats& other) {
  ids += other.ids;
  words += other.words;
  lowest = std::min(lowest, other.lowest);
  highest = std::max(highest, other.highest);
  not_integer.Offer(other.not_integer);
  negative.Offer(other.negative);
  leading_zero.Offer(other.leading_zero);
}

Numbering::Numbering(IdMode mode, std::optional<DeclaredNodes> declared)
    : mode_(mode),
      declared_(declared && declared->is_limit ? std::nullopt : declared),
      range_(!declared && mode == IdMode::kKeep ? DeclaredNodes{kMaxNodes}
                                                : declared) {}

absl::StatusOr<NumberedNodes> Numbering::Finish(
    std::span<const std::span<NodeId>> tokens, uint64_t known_nodes, Job& job) {
  if (declared_) return NumberedNodes{declared_->count};
  const auto [sources, destinations, nodes, keys] = stats_by_role();
  IdStats all = keys;
  all.Add(sources);
  all.Add(destinations);
  if (!all.not_integer.value) all.not_integer = nodes.not_integer;
  all.Add({.ids = nodes.ids,
           .lowest = nodes.lowest,
           .highest = nodes.highest,
           .negative = nodes.negative,
           .leading_zero = nodes.leading_zero});
  job.Begin("numbering", all.ids);

  // The ids are strings if most sources, destinations or keys are words. A few
  // words among numbers are more likely a mistake, which Number reports.
  for (const IdStats* stats : {&sources, &destinations, &keys}) {
    if (2 * stats->words > stats->ids) mode_ = IdMode::kText;
  }
  AG_ASSIGN_OR_RETURN(NumberedNodes numbered,
                      Number(tokens, all, known_nodes, job));
  if (numbered.map.ends.rows() == 0) {
    numbered.leading_zero = all.leading_zero.value.value_or(absl::OkStatus());
  }
  dictionary_.Clear();
  return numbered;
}

absl::StatusOr<NumberedNodes> Numbering::Number(
    std::span<const std::span<NodeId>> tokens, const IdStats& all,
    uint64_t known_nodes, Job& job) {
  if (mode_ == IdMode::kText) return MapIds(tokens, ExternalIds::kText, job);
  if (all.not_integer.value) return *all.not_integer.value;
  // Keep the ids only if they are dense enough: every id up to the highest
  // costs 8 bytes in each index, whether or not it is used.
  const Integer small_limit = std::min(
      kMaxNodes, std::max({uint64_t{1} << 24, 32 * all.ids, known_nodes}));
  if (range_ || (mode_ == IdMode::kAuto && all.highest < small_limit &&
                 all.lowest > -small_limit)) {
    if (all.negative.value) return *all.negative.value;
    return KeepIds(tokens, all.highest + 1, job);
  }
  if (dictionary_.entries().size() == 0 && all.highest < Integer{4} * all.ids) {
    return MapSmallIds(tokens, all.highest + 1, job);
  }
  return MapIds(tokens,
                all.highest <= INT64_MAX ? ExternalIds::kInt64
                : all.lowest == 0        ? ExternalIds::kUInt64
                                         : ExternalIds::kText,
                job);
}

absl::StatusOr<NumberedNodes> Numbering::KeepIds(
    std::span<const std::span<NodeId>> tokens, uint64_t count, Job& job) {
  const Dictionary::Entries entries = dictionary_.entries();
  AG_ASSIGN_OR_RETURN(const Buffer nodes,
                      AllocateFor<NodeId>(entries.size(), Access::kRandom));
  for (uint32_t entry = 0; NodeId& node : nodes.As<NodeId>()) {
    node = KeyOf(entries[entry++], ExternalIds::kUInt64);
  }
  AG_RETURN_IF_ERROR(ReplaceEntryTokens(tokens, nodes.As<NodeId>(), job));
  return NumberedNodes{count};
}

absl::StatusOr<NumberedNodes> Numbering::MapSmallIds(
    std::span<const std::span<NodeId>> tokens, uint64_t bound, Job& job) {
  // An element is first 1 if its id occurs, and then that id's node.
  AG_ASSIGN_OR_RETURN(const Buffer table,
                      AllocateFor<NodeId>(bound, Access::kRandom));
  const std::span<NodeId> nodes = table.As<NodeId>();
  AG_RETURN_IF_ERROR(job.ForEach(tokens.size(), [&](size_t i) {
    for (const NodeId id : tokens[i]) {
      const std::atomic_ref<NodeId> occurs(nodes[id]);
      // Testing first keeps the line shared among the threads' caches.
      if (occurs.load(std::memory_order_relaxed) == 0) {
        occurs.store(1, std::memory_order_relaxed);
      }
    }
    return absl::OkStatus();
  }));
  const uint64_t count = std::ranges::count(nodes, 1);
  IdMap map = {{DType::kInt64, {count}, {}}};
  AG_ASSIGN_OR_RETURN(map.ids.data, AllocateFor<int64_t>(count));
  for (NodeId id = 0, node = 0; id < bound; ++id) {
    if (std::exchange(nodes[id], node) != 0) map.ids.As<int64_t>()[node++] = id;
  }
  AG_RETURN_IF_ERROR(job.ForEach(tokens.size(), [&](size_t i) {
    for (NodeId& token : tokens[i]) token = nodes[token];
    return job.Advance(tokens[i].size());
  }));
  return NumberedNodes{count, map};
}

absl::Status Numbering::InternSmall(std::span<NodeId> tokens) {
  Texts texts;
  for (const NodeId token : tokens) {
    if (token < kFirstEntry) texts.Add(absl::AlphaNum(token).Piece());
  }
  AG_ASSIGN_OR_RETURN(const std::vector<uint32_t> entries,
                      dictionary_.Intern(texts));
  for (size_t next = 0; NodeId& token : tokens) {
    if (token < kFirstEntry) token = kFirstEntry + entries[next++];
  }
  return absl::OkStatus();
}

absl::StatusOr<NumberedNodes> Numbering::MapIds(
    std::span<const std::span<NodeId>> tokens, ExternalIds kind, Job& job) {
  AG_RETURN_IF_ERROR(job.ForEach(
      tokens.size(), [&](size_t i) { return InternSmall(tokens[i]); }));
  const Dictionary::Entries entries = dictionary_.entries();
  AG_ASSIGN_OR_RETURN(const Buffer sorted, SortEntries(entries, kind, job));
  AG_ASSIGN_OR_RETURN(const Buffer nodes,
                      AllocateFor<NodeId>(entries.size(), Access::kRandom));
  const bool text = kind == ExternalIds::kText;
  AG_ASSIGN_OR_RETURN(
      const IdMap map,
      text ? MapTexts(entries, sorted.As<KeyedEntry>(), nodes.As<NodeId>())
           : MapIntegers(kind, sorted.As<KeyedEntry>(), nodes.As<NodeId>()));
  AG_RETURN_IF_ERROR(ReplaceEntryTokens(tokens, nodes.As<NodeId>(), job));
  return NumberedNodes{map.size(), map};
}

}  // namespace aethergraph
