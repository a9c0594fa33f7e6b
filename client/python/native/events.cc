// Sending events in datagrams.

#include <memory>
#include <optional>

#include "client/python/native/fields.h"
#include "client/python/native/support.h"
#include "client/transport/event_sender.h"

namespace aethergraph::python {
namespace {

std::unique_ptr<EventSender> Connect(
    const std::string& address, const std::optional<nb::bytes>& key,
    const std::optional<std::filesystem::path>& key_file,
    std::optional<size_t> mtu, std::optional<double> rate) {
  SenderOptions options = {.mtu = mtu, .rate = rate};
  if (key) {
    options.key = Unwrap(DatagramKey::Create({key->c_str(), key->size()}));
  }
  if (key_file) options.key = Unwrap(DatagramKey::Read(*key_file));
  return Run([&](Cancelled) { return EventSender::Connect(address, options); });
}

Action ActionOf(std::string_view name) {
  const std::optional<Action> action = ActionNamed(name);
  if (!action) Raise(Invalid("there is no action ", Quote(name)));
  return *action;
}

// An id that another thread changes meanwhile is at worst refused by the
// daemon.
void Send(EventSender& sender, std::string_view action,
          const nb::kwargs& fields) {
  FieldFiller filler;
  Events events = {ActionOf(action)};
  filler.Fill(events, fields);
  Run([&](Cancelled cancelled) { return sender.Send(events, cancelled); });
}

}  // namespace

void BindEvents(nb::module_& module) {
  using nb::literals::operator""_a;
  nb::class_<EventSender>(module, "EventSender")
      .def_static("connect", Connect, "address"_a, "key"_a.none(),
                  "key_file"_a.none(), "mtu"_a.none(), "rate"_a.none())
      .def("send", Send)
      .def("flush",
           [](EventSender& sender) {
             Run([&](Cancelled cancelled) { return sender.Flush(cancelled); });
           })
      .def("stats", [](EventSender& sender) {
        const auto stats = Run([&](Cancelled) { return sender.stats(); });
        return nb::make_tuple(stats.datagrams, stats.events, stats.refusals);
      });
}

}  // namespace aethergraph::python
