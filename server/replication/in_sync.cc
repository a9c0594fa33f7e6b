#include "server/replication/in_sync.h"

#include <algorithm>
#include <ranges>

namespace aethergraph {

InSync::InSync(const Members& recorded, Clock::duration patience,
               Clock::time_point now)
    : patience_(patience) {
  for (const uint64_t id : recorded) {
    members_[id] = {.stage = Stage::kRecorded, .heard = now};
  }
}

void InSync::Hear(uint64_t id, Progress synced, Progress committed,
                  Clock::time_point now) {
  Member& member = members_[id];
  // Under constant writes, a member catches up only if they wait for it.
  const bool keeps_up = now - member.heard < patience_ / 2;
  if (member.stage == Stage::kCatchingUp && keeps_up) {
    member.stage = Stage::kAwaited;
  }
  if (member.stage <= Stage::kAwaited && synced.Covers(committed)) {
    member.stage = Stage::kComplete;
  }
  member.synced = synced;
  member.heard = now;
}

bool InSync::AllHave(const Progress& offered) const {
  return std::ranges::all_of(members_ | std::views::values,
                             [&](const Member& member) {
                               return member.stage == Stage::kCatchingUp ||
                                      member.synced.Covers(offered);
                             });
}

Members InSync::Propose(Clock::time_point now) {
  const auto is_late = [&](const Member& member) {
    return now - member.heard > patience_;
  };
  std::erase_if(members_, [&](const auto& entry) {
    return entry.second.stage != Stage::kRecorded && is_late(entry.second);
  });
  Members proposed;
  for (auto& [id, member] : members_) {
    if (member.stage < Stage::kComplete || is_late(member)) continue;
    member.stage = Stage::kRecorded;
    proposed.insert(id);
  }
  return proposed;
}

void InSync::Confirm(const Members& recorded) {
  std::erase_if(members_, [&](const auto& entry) {
    return entry.second.stage == Stage::kRecorded &&
           !recorded.contains(entry.first);
  });
}

bool InSync::IsBlocked(Clock::time_point now) const {
  return std::ranges::any_of(members_ | std::views::values,
                             [&](const Member& member) {
                               return member.stage == Stage::kRecorded &&
                                      now - member.heard > 2 * patience_;
                             });
}

}  // namespace aethergraph
