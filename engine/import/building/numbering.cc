#include "engine/import/building/numbering.h"

#include <bit>
#include <utility>

#include "absl/strings/ascii.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

// A token of at least this value stands for entry `token - kFirstEntry` of the
// dictionary.
constexpr NodeId kFirstEntry = Dictionary::kMaxSize;

constexpr std::array kRoleNames = {"source", "destination", "node"};

// Checks that `text` is acceptable as a string id.
absl::Status CheckText(std::string_view text) {
  if (text.size() > Numbering::kMaxIdBytes) {
    return OverLimit("an id has at most ", Numbering::kMaxIdBytes, " bytes");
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

// An entry of the dictionary with its sort key. Keys order integers completely,
// and strings by their first eight bytes.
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

// Returns a KeyedEntry for each entry, in ascending order of id.
absl::StatusOr<Buffer> SortEntries(Dictionary::Entries dictionary,
                                   ExternalIds kind) {
  AG_ASSIGN_OR_RETURN(Buffer buffer, AllocateFor<KeyedEntry>(dictionary.size(),
                                                             Access::kRandom));
  for (uint32_t entry = 0; KeyedEntry& keyed : buffer.As<KeyedEntry>()) {
    keyed = {KeyOf(dictionary[entry], kind), entry};
    ++entry;
  }
  std::ranges::sort(
      buffer.As<KeyedEntry>(), [&](const KeyedEntry& a, const KeyedEntry& b) {
        return a.key != b.key ? a.key < b.key
                              : dictionary[a.entry] < dictionary[b.entry];
      });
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

bool HasLeadingZeros(Dictionary::Entries dictionary) {
  for (uint32_t entry = 0; entry < dictionary.size(); ++entry) {
    const std::string_view text = dictionary[entry];
    if (text.size() > 1 && text[0] == '0' && absl::ascii_isdigit(text[1])) {
      return true;
    }
  }
  return false;
}

}  // namespace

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
                "; if the ids are strings, pass --ids string");
  }
  stats_.lowest = std::min(stats_.lowest, *id);
  stats_.highest = std::max(stats_.highest, *id);
  if (*id < 0 && !stats_.negative.value) {
    note(stats_.negative, "node id ", ToText(cell),
         " is negative; if that is meant, pass --ids map");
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
}

Numbering::Numbering(IdMode mode, std::optional<DeclaredNodes> declared)
    : mode_(mode),
      declared_(declared && declared->is_limit ? std::nullopt : declared),
      range_(!declared && mode == IdMode::kKeep ? DeclaredNodes{kMaxNodes}
                                                : declared) {}

absl::StatusOr<NumberedNodes> Numbering::Finish(
    std::span<const std::span<NodeId>> tokens, uint64_t known_nodes, Job& job) {
  if (declared_) return NumberedNodes{declared_->count};
  const auto [sources, destinations, nodes] = stats_by_role();
  IdStats all = sources;
  all.Add(destinations);
  if (!all.not_integer.value) all.not_integer = nodes.not_integer;
  all.Add({.ids = nodes.ids,
           .lowest = nodes.lowest,
           .highest = nodes.highest,
           .negative = nodes.negative});
  job.Begin("numbering", all.ids);

  // The ids are strings if most sources or most destinations are words. A few
  // words among numbers are more likely a mistake, and are reported below.
  if (mode_ == IdMode::kText || 2 * sources.words > sources.ids ||
      2 * destinations.words > destinations.ids) {
    return MapIds(tokens, ExternalIds::kText, job);
  }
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
  return NumberedNodes{count, {}, HasLeadingZeros(entries)};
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
  AG_ASSIGN_OR_RETURN(const Buffer sorted, SortEntries(entries, kind));
  AG_ASSIGN_OR_RETURN(const Buffer nodes,
                      AllocateFor<NodeId>(entries.size(), Access::kRandom));
  const bool text = kind == ExternalIds::kText;
  AG_ASSIGN_OR_RETURN(
      const IdMap map,
      text ? MapTexts(entries, sorted.As<KeyedEntry>(), nodes.As<NodeId>())
           : MapIntegers(kind, sorted.As<KeyedEntry>(), nodes.As<NodeId>()));
  AG_RETURN_IF_ERROR(ReplaceEntryTokens(tokens, nodes.As<NodeId>(), job));
  return NumberedNodes{map.size(), map, !text && HasLeadingZeros(entries)};
}

}  // namespace aethergraph
