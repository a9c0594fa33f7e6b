#include "server/replication/etcd.h"

#include "engine/base/status.h"

namespace aethergraph {

namespace api = etcdserverpb;

absl::StatusOr<Etcd> Etcd::Open(const std::vector<std::string>& addresses,
                                const ConnectOptions& options) {
  Etcd etcd;
  for (const std::string& address : addresses) {
    AG_ASSIGN_OR_RETURN(etcd.channels_.emplace_back(),
                        Channel::Open(address, options));
  }
  return etcd;
}

template <class Stub>
absl::Status Etcd::Unary(auto method, const auto& request, auto& response) {
  Stub stub(channel().shared());
  Call call(channel().timeout(), "", NeverCancelled);
  return Checked(call.Finish(
      *(stub.*method)(call.context(), request, call.queue()), &response));
}

absl::Status Etcd::Checked(const absl::Status& status) {
  if (status.ok()) return status;
  const std::string place = "etcd at " + channel().address();
  current_ = (current_ + 1) % channels_.size();
  return At(place, status);
}

absl::StatusOr<std::map<std::string, Etcd::Value>> Etcd::List(
    const std::string& folder) {
  api::RangeRequest request;  // By default, etcd's reads are linearizable.
  request.set_key(folder);
  request.set_range_end(folder);
  ++request.mutable_range_end()->back();
  api::RangeResponse response;
  AG_RETURN_IF_ERROR(
      Unary<api::KV::Stub>(&api::KV::Stub::AsyncRange, request, response));
  std::map<std::string, Value> values;
  for (const api::KeyValue& entry : response.kvs()) {
    values[entry.key()] = {entry.value(), entry.mod_revision()};
  }
  return values;
}

absl::StatusOr<std::optional<int64_t>> Etcd::PutIf(
    const std::map<std::string, int64_t>& revisions,
    const std::vector<Put>& puts) {
  api::TxnRequest request;
  for (const auto& [key, revision] : revisions) {
    api::Compare& equal = *request.add_compare();
    equal.set_target(api::Compare::TARGET_MOD_REVISION);
    equal.set_key(key);
    equal.set_mod_revision(revision);
  }
  for (const auto& [key, text, lease] : puts) {
    api::PutRequest& put = *request.add_success()->mutable_request_put();
    put.set_key(key);
    put.set_value(text);
    put.set_lease(lease);
  }
  api::TxnResponse response;
  AG_RETURN_IF_ERROR(
      Unary<api::KV::Stub>(&api::KV::Stub::AsyncTxn, request, response));
  if (!response.succeeded()) return std::nullopt;
  return response.header().revision();
}

absl::StatusOr<int64_t> Etcd::GrantLease(std::chrono::seconds term) {
  api::LeaseGrantRequest request;
  request.set_ttl(term.count());
  api::LeaseState lease;
  AG_RETURN_IF_ERROR(Unary<api::Lease::Stub>(&api::Lease::Stub::AsyncLeaseGrant,
                                             request, lease));
  return lease.id();
}

absl::StatusOr<bool> Etcd::RenewLease(int64_t lease) {
  api::Lease::Stub stub(channel().shared());
  Call call(channel().timeout(), "", NeverCancelled);
  const auto stream =
      stub.AsyncLeaseKeepAlive(call.context(), call.queue(), &call);
  api::LeaseId request;
  request.set_id(lease);
  api::LeaseState state;
  const bool answered = call.Await() &&
                        (stream->Write(request, &call), call.Await()) &&
                        (stream->Read(&state, &call), call.Await());
  // etcd may count a cancelled stream as UNAVAILABLE, which its alerts watch.
  if (answered) {
    stream->WritesDone(&call);
    call.Await();
  }
  absl::Status status = call.Finish(*stream);
  if (answered) return state.ttl() > 0;
  status.Update(absl::UnavailableError("it did not renew the lease"));
  return Checked(status);
}

absl::Status Etcd::RevokeLease(int64_t lease) {
  api::LeaseId request;
  request.set_id(lease);
  api::LeaseState ignored;
  return Unary<api::Lease::Stub>(&api::Lease::Stub::AsyncLeaseRevoke, request,
                                 ignored);
}

}  // namespace aethergraph
