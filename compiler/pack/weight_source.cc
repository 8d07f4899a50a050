#include "compiler/pack/weight_source.h"

#include <array>
#include <map>
#include <utility>

#include "compiler/base/error.h"
#include "compiler/base/text.h"
#include "compiler/pack/or_throw.h"
#include "runtime/buffer.h"
#include "runtime/format/weight_layout.h"
#include "runtime/format/weight_match.h"
#include "runtime/strided.h"
#include "runtime/weights/choose.h"

namespace ingot::pack {
namespace {

bool IsAlreadyStored(const format::Weight& weight, const AnyView& value) {
  internal::Footprint footprint;
  OrThrow(Measure(value, &footprint));
  return footprint.row_major && value.dtype == weight.dtype &&
         weight.layout == format::Layout::kRowMajor;
}

}  // namespace

WeightSource::WeightSource(const format::Description& description,
                           const std::string& captured_path,
                           const UserWeights& user)
    : description_(description), values_(format::StoredCount(description)) {
  // A model with a hook has been given the user's files in capture.
  if (!user.paths.empty() && description.loading.hook.empty()) {
    TakeFromUser(user);
  }
  TakeTheRestFromCapture(captured_path);
  FindZeros();
}

void WeightSource::TakeFromUser(const UserWeights& user) {
  supplied_ = OrThrow(WeightsFile::Open(user.paths));
  auto chosen =
      ChooseWeights(description_, supplied_, user.choice, user.syntax);
  OrThrow(chosen.status().WithContext(supplied_.name()));
  supplied_tensors_ = std::move(*chosen);
  values_ =
      OrThrow(MatchWeights(description_, supplied_tensors_, WeightMatch::kAll));
}

void WeightSource::TakeTheRestFromCapture(const std::string& path) {
  if (!path.empty()) {
    captured_ = OrThrow(WeightsFile::Open({path}, /*map=*/true));
  }
  captured_tensors_ = captured_.tensors();
  std::map<std::string, const AnyView*> by_key;
  for (const auto& [key, view] : captured_tensors_) by_key[key] = &view;
  const size_t weights = description_.weights.size();
  for (size_t i = 0; i < values_.size(); ++i) {
    if (values_[i] != nullptr) continue;
    const std::string key =
        i < weights ? Cat("weight.", i) : Cat("state.", i - weights);
    const format::Weight& weight = StoredTensor(description_, i);
    values_[i] = by_key[key];
    if (values_[i] == nullptr) {
      throw UserError(Cat("capture saved no value for ", key, " (",
                          Join(weight.names), "); supply a weights file"));
    }
    OrThrow(CheckWeightValue(weight, key, *values_[i]).WithContext(path));
  }
}

// A key-value cache may be larger than the weights.
void WeightSource::FindZeros() {
  constexpr int64_t kLeastBytes = 64 << 10;
  const size_t weights = description_.weights.size();
  for (size_t i = 0; i < description_.states.size(); ++i) {
    const format::Weight& state = description_.states[i];
    const AnyView& value = *values_[weights + i];
    const int64_t size = StoredBytes(state);
    if (size < kLeastBytes || !IsAlreadyStored(state, value)) continue;
    const std::string_view bytes(static_cast<const char*>(value.data),
                                 static_cast<size_t>(size));
    if (bytes.find_first_not_of('\0') != std::string_view::npos) continue;
    zeros_.resize(description_.states.size());
    zeros_[i] = 1;
    values_[weights + i] = nullptr;
  }
}

void WeightSource::Stream(
    const std::function<void(std::string_view)>& sink) const {
  static constexpr std::array<char, format::kAlignment> kZeros{};
  internal::Buffer converted;
  for (size_t i = 0; i < values_.size(); ++i) {
    if (values_[i] == nullptr) continue;
    const format::Weight& weight = StoredTensor(description_, i);
    const int64_t bytes = StoredBytes(weight);
    const void* stored = values_[i]->data;
    if (!IsAlreadyStored(weight, *values_[i])) {
      OrThrow(converted.Reserve(bytes));
      OrThrow(StoreWeight(weight, *values_[i], converted.data()));
      stored = converted.data();
    }
    const auto size = static_cast<size_t>(bytes);
    sink({static_cast<const char*>(stored), size});
    sink({kZeros.data(), -size % kZeros.size()});
  }
}

}  // namespace ingot::pack
