#include "engine/formats/manifest.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "engine/base/status.h"

namespace aethergraph {
namespace {

constexpr std::string_view kMagic = "AETHMANI";
constexpr uint32_t kVersionWithIdMaps = 2;
constexpr uint32_t kVersionWithCursors = 3;
constexpr uint32_t kVersionWithTags = 4;
constexpr uint32_t kVersionWithChanges = 5;
constexpr uint32_t kVersionOfShards = 6;

// Returns the oldest format version that can hold `manifest`, so that older
// releases can read it where possible.
uint32_t VersionFor(const Manifest& manifest) {
  if (!manifest.schema.shard.whole()) return kVersionOfShards;
  const auto has_changes = [](const auto& tag) {
    return !tag.second.base->changes.file.empty();
  };
  if (!manifest.changes.file.empty() ||
      std::ranges::any_of(manifest.tags, has_changes)) {
    return kVersionWithChanges;
  }
  const auto has_mirror = [](const EdgeTypeInfo& type) {
    return type.mirror.has_value();
  };
  if (!manifest.deleted_nodes.empty() || !manifest.tags.empty() ||
      std::ranges::any_of(manifest.schema.edge_types, has_mirror)) {
    return kVersionWithTags;
  }
  if (!manifest.cursors.empty()) return kVersionWithCursors;
  return manifest.id_maps.empty() ? 1 : kVersionWithIdMaps;
}

void Put(Encoder& out, const Manifest::Column& column) {
  out.Text(column.file);
  out.U32(column.checksum);
}

void Put(Encoder& out, const Manifest::Index& index) {
  out.Text(index.file);
  Put(out, index.edge_ids);
}

void Put(Encoder& out, const Manifest& manifest, TypeId type) {
  const TypeInfo& info = manifest.schema[type];
  out.Text(info.name);
  out.U64(info.count);
  out.U32(info.attributes.size());
  for (size_t i = 0; i < info.attributes.size(); ++i) {
    out.Text(info.attributes[i].name);
    out.U32(std::to_underlying(info.attributes[i].dtype));
    out.Dimensions(info.attributes[i].row_shape);
    Put(out, manifest.columns.at(type)[i]);
  }
  if (type.kind == Kind::kNode) return;
  out.U32(manifest.schema.edge_types[type.index].src);
  out.U32(manifest.schema.edge_types[type.index].dst);
  out.U64(manifest.schema.edge_types[type.index].ids.bound);
  out.U32(manifest.schema.edge_types[type.index].ids.partial);
  out.U64(manifest.schema.edge_types[type.index].dropped_ids);
  out.U32(manifest.edges[type.index].symmetric);
  Put(out, manifest.edges[type.index].in);
  Put(out, manifest.edges[type.index].out);
  Put(out, manifest.edges[type.index].public_ids);
}

std::string GetFileName(Decoder& in) {
  std::string name = in.Text("a file name");
  if (name.contains('/') || name.contains('\0')) {
    in.Fail(
        absl::StrCat("the file ", Quote(name), " is not inside the directory"));
  }
  return name;
}

Manifest::Column GetColumn(Decoder& in) {
  return {GetFileName(in), in.U32("a checksum")};
}

Manifest::Index GetIndex(Decoder& in) {
  return {GetFileName(in), GetColumn(in)};
}

Receipt GetReceipt(Decoder& in) {
  Receipt receipt = {.key = in.Text("a key"), .epoch = in.U64("an epoch")};
  for (uint32_t left = in.U32("the number of ids");
       left > 0 && in.status().ok(); --left) {
    receipt.first_nodes.push_back(in.U64("a node id"));
  }
  return receipt;
}

void Get(Decoder& in, Manifest& manifest, TypeId type) {
  TypeInfo& info = manifest.schema[type];
  info.name = in.Text("a type's name");
  info.count = in.U64("a type's count");
  info.attributes.resize(in.AtMost(kMaxAttributes, "the number of attributes"));
  for (AttributeInfo& attribute : info.attributes) {
    attribute = {in.Text("an attribute's name"), in.ElementType(),
                 in.Dimensions("a row's shape")};
    manifest.columns[type].push_back(GetColumn(in));
  }
  if (type.kind == Kind::kNode) return;
  EdgeTypeInfo& edge_type = manifest.schema.edge_types[type.index];
  for (uint32_t* end : {&edge_type.src, &edge_type.dst}) {
    *end = in.U32("a node type");
    if (*end >= manifest.schema.node_types.size()) {
      in.Fail("an edge type names no node type");
    }
  }
  edge_type.ids = {in.U64("the bound of the edge ids"),
                   in.AtMost(1, "the flag for edges without ids") != 0};
  edge_type.dropped_ids = in.U64("the number of dropped ids");
  const Manifest::Edges& edges = manifest.edges.emplace_back(
      Manifest::Edges{in.AtMost(1, "the symmetry flag") != 0, GetIndex(in),
                      GetIndex(in), GetColumn(in)});
  const bool can_be_symmetric =
      edge_type.src == edge_type.dst && !edges.out.file.empty();
  if ((edges.in.file.empty() && edges.out.file.empty()) ||
      (edges.symmetric && !can_be_symmetric)) {
    in.Fail("an edge type lacks its index");
  }
}

void PutIdMaps(Encoder& out, const Manifest& manifest) {
  out.U32(manifest.id_maps.size());
  for (const auto& [type, map] : manifest.id_maps) {
    out.U32(type);
    out.U32(std::to_underlying(manifest.schema.node_types[type].external_ids));
    for (const auto* column : {&map.ids, &map.ends, &map.order}) {
      Put(out, *column);
    }
  }
}

void GetIdMaps(Decoder& in, Manifest& manifest) {
  for (uint32_t left = in.AtMost(kMaxTypes, "the number of id maps"); left > 0;
       --left) {
    const uint32_t type = in.U32("a node type");
    if (type >= manifest.schema.node_types.size()) {
      return in.Fail("an id map names no node type");
    }
    manifest.schema.node_types[type].external_ids = static_cast<ExternalIds>(
        in.AtMost(std::to_underlying(ExternalIds::kText), "the kind of ids"));
    manifest.id_maps[type] = {GetColumn(in), GetColumn(in), GetColumn(in)};
  }
}

void PutCursors(Encoder& out, const Cursors& cursors) {
  out.U32(cursors.size());
  for (const auto& [name, position] : cursors) {
    out.Text(name);
    out.U64(position);
  }
}

void GetCursors(Decoder& in, Cursors& cursors) {
  for (uint32_t left = in.U32("the number of cursors");
       left > 0 && in.status().ok(); --left) {
    cursors.insert({in.Text("a cursor's name"), in.U64("a position")});
  }
}

void PutDeletedNodes(Encoder& out, const Manifest& manifest) {
  out.U32(manifest.deleted_nodes.size());
  for (const auto& [type, bitmap] : manifest.deleted_nodes) {
    out.U32(type);
    out.U64(manifest.schema.node_types[type].deleted);
    Put(out, bitmap);
  }
}

void GetDeletedNodes(Decoder& in, Manifest& manifest) {
  for (uint32_t left = in.AtMost(kMaxTypes, "the number of bitmaps"); left > 0;
       --left) {
    const uint32_t type = in.U32("a node type");
    if (type >= manifest.schema.node_types.size()) {
      return in.Fail("a bitmap of deleted nodes names no node type");
    }
    manifest.schema.node_types[type].deleted = in.U64("the deleted nodes");
    manifest.deleted_nodes[type] = GetColumn(in);
  }
}

// Each edge type has one more than the position of its mirror, or else zero.
void PutMirrors(Encoder& out, const Schema& schema) {
  for (const EdgeTypeInfo& type : schema.edge_types) {
    out.U32(type.mirror ? *type.mirror + 1 : 0);
  }
}

void GetMirrors(Decoder& in, Schema& schema) {
  for (EdgeTypeInfo& type : schema.edge_types) {
    const uint32_t mirror = in.AtMost(schema.edge_types.size(), "a mirror");
    if (mirror > 0) type.mirror = mirror - 1;
  }
}

void GetShard(Decoder& in, Shard& shard) {
  shard = {in.U32("the shard's index"), in.U32("the number of shards")};
  if (const absl::Status status = shard.Check(); !status.ok()) {
    in.Fail(status.message());
  }
}

void PutTags(Encoder& out, const Manifest& manifest) {
  out.U32(manifest.tags.size());
  for (const auto& [name, tag] : manifest.tags) {
    out.Text(name);
    out.U64(tag.epoch);
    out.U64(tag.end_log);
    const Encoder base = EncodeManifest(*tag.base);
    out.U64(base.bytes().size());
    out.Raw(AsText(base.bytes()));
  }
}

absl::StatusOr<Manifest> Decode(const Buffer& bytes, uint32_t max_tags);

void GetTags(Decoder& in, Manifest& manifest, uint32_t max_tags) {
  for (uint32_t left = in.AtMost(max_tags, "the number of tags");
       left > 0 && in.status().ok(); --left) {
    Manifest::Tag& tag = manifest.tags[in.Text("a tag's name")];
    tag.epoch = in.U64("a tag's epoch");
    tag.end_log = in.U64("the end of a tag's logs");
    absl::StatusOr<Manifest> base =
        Decode(in.Section(in.U64("the size of a tag's manifest"), 1,
                          "a tag's manifest"),
               /*max_tags=*/0);
    if (!base.ok()) return in.Fail(base.status().message());
    tag.base = std::make_shared<const Manifest>(*std::move(base));
  }
}

absl::StatusOr<Manifest> Decode(const Buffer& bytes, uint32_t max_tags) {
  Decoder in(bytes);
  in.Magic(kMagic, "a manifest");
  const uint32_t version = in.Version(kVersionOfShards);
  Manifest manifest = {.generation = in.U64("the generation"),
                       .epoch = in.U64("the epoch"),
                       .first_log = in.U64("the first log")};
  manifest.schema.node_types.resize(
      in.AtMost(kMaxTypes, "the number of node types"));
  manifest.schema.edge_types.resize(
      in.AtMost(kMaxTypes, "the number of edge types"));
  for (const TypeId type : manifest.schema.types()) Get(in, manifest, type);
  for (uint32_t left = in.U32("the number of receipts");
       left > 0 && in.status().ok(); --left) {
    manifest.receipts.push_back(GetReceipt(in));
  }
  if (version >= kVersionWithIdMaps) GetIdMaps(in, manifest);
  if (version >= kVersionWithCursors) GetCursors(in, manifest.cursors);
  if (version >= kVersionWithTags) {
    GetDeletedNodes(in, manifest);
    GetMirrors(in, manifest.schema);
    GetTags(in, manifest, max_tags);
  }
  if (version >= kVersionWithChanges) manifest.changes = GetColumn(in);
  if (version >= kVersionOfShards) GetShard(in, manifest.schema.shard);
  const uint32_t actual = Crc32c(bytes.bytes().first(in.offset()));
  if (in.U32("the checksum") != actual) {
    in.Fail("the contents do not match the checksum");
  }
  AG_RETURN_IF_ERROR(in.status());
  return manifest;
}

}  // namespace

std::vector<std::string> Manifest::files() const {
  std::vector<std::string> names = {changes.file};
  for (const Edges& type : edges) {
    names.insert(names.end(),
                 {type.in.file, type.in.edge_ids.file, type.out.file,
                  type.out.edge_ids.file, type.public_ids.file});
  }
  for (const auto& [type, stored] : columns) {
    for (const Column& column : stored) names.push_back(column.file);
  }
  for (const auto& [type, map] : id_maps) {
    names.insert(names.end(), {map.ids.file, map.ends.file, map.order.file});
  }
  for (const auto& [type, bitmap] : deleted_nodes) names.push_back(bitmap.file);
  for (const auto& [name, tag] : tags) names.append_range(tag.base->files());
  std::erase(names, "");
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
  return names;
}

bool Manifest::NeedsLog(uint64_t number) const {
  return number >= first_log ||
         std::ranges::any_of(tags, [&](const auto& entry) {
           const Tag& tag = entry.second;
           return tag.base->first_log <= number && number < tag.end_log;
         });
}

std::shared_ptr<const Manifest> Manifest::AsBaseOfTag() const {
  auto base = std::make_shared<Manifest>(*this);
  base->receipts = {};
  base->tags = {};
  return base;
}

Encoder EncodeManifest(const Manifest& manifest) {
  Encoder out;
  out.Raw(kMagic);
  const uint32_t version = VersionFor(manifest);
  out.U32(version);
  out.U64(manifest.generation);
  out.U64(manifest.epoch);
  out.U64(manifest.first_log);
  out.U32(manifest.schema.node_types.size());
  out.U32(manifest.schema.edge_types.size());
  for (const TypeId type : manifest.schema.types()) Put(out, manifest, type);
  out.U32(manifest.receipts.size());
  for (const Receipt& receipt : manifest.receipts) {
    out.Text(receipt.key);
    out.U64(receipt.epoch);
    out.U32(receipt.first_nodes.size());
    for (const uint64_t id : receipt.first_nodes) out.U64(id);
  }
  if (version >= kVersionWithIdMaps) PutIdMaps(out, manifest);
  if (version >= kVersionWithCursors) PutCursors(out, manifest.cursors);
  if (version >= kVersionWithTags) {
    PutDeletedNodes(out, manifest);
    PutMirrors(out, manifest.schema);
    PutTags(out, manifest);
  }
  if (version >= kVersionWithChanges) Put(out, manifest.changes);
  if (version >= kVersionOfShards) {
    out.U32(manifest.schema.shard.index);
    out.U32(manifest.schema.shard.count);
  }
  out.U32(Crc32c(out.bytes()));
  return out;
}

absl::StatusOr<Manifest> DecodeManifest(const Buffer& bytes) {
  return Decode(bytes, kMaxTags);
}

}  // namespace aethergraph
