#include "runtime/internal/state_journal.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/format/little_endian.h"
#include "runtime/format/plan.h"

namespace ingot::internal {
namespace {

using format::StateAxis;
using format::StatePart;

}  // namespace

void StateJournal::Forget() {
  for (Saved& saved : saved_) {
    saved.logged_bytes = 0;
    saved.is_whole = saved.is_in_copy = false;
  }
  log_bytes_ = 0;
  in_use_ = false;
}

void StateJournal::Release() {
  Forget();
  log_ = Buffer();
  for (Saved& saved : saved_) saved.copy = {};
}

Status StateJournal::MakeRoom(int64_t bytes) {
  if (bytes <= log_.capacity() - log_bytes_) return {};
  Buffer larger;
  INGOT_RETURN_IF_ERROR(larger.Reserve(2 * log_bytes_ + bytes));
  std::copy_n(log_.data(), log_bytes_, larger.data());
  log_ = std::move(larger);
  return {};
}

void StateJournal::Log(int64_t address, int64_t bytes) {
  const Trailer trailer = {address, bytes};
  std::byte* end = log_.data() + log_bytes_;
  std::memcpy(end, PointerTo(address), static_cast<size_t>(bytes));
  std::memcpy(end + bytes, &trailer, sizeof(trailer));
  log_bytes_ += bytes + int64_t{sizeof(trailer)};
}

void StateJournal::LogRuns(const int64_t* part, const int64_t* axis,
                           const int64_t* end, int64_t address,
                           int64_t index_address) {
  if (axis != end) {
    for (int64_t i = 0; i < axis[StateAxis::kCount]; ++i) {
      LogRuns(part, axis + StateAxis::kFields, end,
              address + i * axis[StateAxis::kStride],
              index_address + i * axis[StateAxis::kIndexStride]);
    }
    return;
  }
  if (part[StatePart::kIndices] != 0) {
    const auto index = format::LoadLittle<int64_t>(PointerTo(index_address));
    address += part[StatePart::kIndexStep] *
               std::clamp<int64_t>(index, 0, part[StatePart::kIndexLimit] - 1);
  }
  Log(address, part[StatePart::kRunBytes]);
}

Status StateJournal::SavePart(size_t state, const int64_t* list, size_t count) {
  const StateTensor& tensor = states_[state];
  Saved& saved = saved_[state];
  if (saved.is_whole || tensor.bytes == 0 || list[StatePart::kRunBytes] <= 0) {
    return {};
  }
  const int64_t* const axes = list + StatePart::kFields;
  const int64_t* const end = list + count;
  int64_t bytes = list[StatePart::kRunBytes] + int64_t{sizeof(Trailer)};
  for (const int64_t* axis = axes; axis != end; axis += StateAxis::kFields) {
    if (axis[StateAxis::kCount] <= 0) return {};
    if (__builtin_mul_overflow(bytes, axis[StateAxis::kCount], &bytes)) {
      bytes = INT64_MAX;
    }
  }
  in_use_ = true;
  if (bytes >= tensor.bytes - saved.logged_bytes) {
    INGOT_RETURN_IF_ERROR(MakeRoom(tensor.bytes + int64_t{sizeof(Trailer)}));
    Log(tensor.address, tensor.bytes);
    saved.is_whole = true;
    return {};
  }
  INGOT_RETURN_IF_ERROR(MakeRoom(bytes));
  LogRuns(list, axes, end, tensor.address + list[StatePart::kOffset],
          list[StatePart::kIndices]);
  saved.logged_bytes += bytes;
  return {};
}

Status StateJournal::SaveWhole(size_t state) {
  const StateTensor& tensor = states_[state];
  Saved& saved = saved_[state];
  if (saved.is_whole || tensor.bytes == 0) return {};
  if (!saved.copy.owner) {
    Result<Placement> copy = backend_.Allocate(tensor.bytes);
    if (!copy.ok()) return copy.status();
    saved.copy = std::move(*copy);
  }
  INGOT_RETURN_IF_ERROR(
      executor_.Copy(saved.copy.address, tensor.address, tensor.bytes));
  in_use_ = saved.is_whole = saved.is_in_copy = true;
  return {};
}

Status StateJournal::Undo() {
  for (size_t i = 0; i < saved_.size(); ++i) {
    if (!saved_[i].is_in_copy) continue;
    INGOT_RETURN_IF_ERROR(executor_.Copy(
        states_[i].address, saved_[i].copy.address, states_[i].bytes));
  }
  while (log_bytes_ > 0) {
    Trailer trailer{};
    log_bytes_ -= int64_t{sizeof(trailer)};
    std::memcpy(&trailer, log_.data() + log_bytes_, sizeof(trailer));
    log_bytes_ -= trailer.bytes;
    std::copy_n(log_.data() + log_bytes_, trailer.bytes,
                PointerTo(trailer.address));
  }
  return {};
}

}  // namespace ingot::internal
