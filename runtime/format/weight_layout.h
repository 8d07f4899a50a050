// How weights and the state's first values lie in the DATA section. Together
// they are the *stored tensors*, numbered with the weights first.

#ifndef INGOT_RUNTIME_FORMAT_WEIGHT_LAYOUT_H_
#define INGOT_RUNTIME_FORMAT_WEIGHT_LAYOUT_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "runtime/format/container.h"
#include "runtime/format/description.h"
#include "runtime/status.h"
#include "runtime/view.h"

namespace ingot::format {

size_t StoredCount(const Description& description);
const Weight& StoredTensor(const Description& description, size_t index);
std::optional<size_t> FindStoredTensor(const Description& description,
                                       std::string_view name);

// Padding included. -1 if the layout does not suit it, or the size overflows.
int64_t StoredBytes(const Weight& weight);

// The offset of each stored tensor, then the section's size. Nothing if one of
// them cannot be stored. `zeros` is the ZERO section: a state whose byte is set
// there starts as zeros, and takes no room.
std::optional<std::vector<int64_t>> StoredOffsets(
    const Description& description, std::string_view zeros = {});

// Where each stored tensor lies, or null if it is a state that starts as zeros.
Result<std::vector<const std::byte*>> LocateStoredTensors(
    const Description& description, const std::vector<Section>& sections);

// Whether a value of the type `from` may be stored as `to`.
bool IsConvertible(DType from, DType to);

// Converts `value`, which has the weight's shape and a convertible type, and
// writes its StoredBytes in the weight's layout. Fails for lack of memory, or
// if a weight to be quantised is not finite.
Status StoreWeight(const Weight& weight, const AnyView& value,
                   std::byte* stored);

// Undoes the layout. A quantised weight gets the values that it stands for.
void RestoreWeight(const Weight& weight, const std::byte* stored,
                   std::byte* row_major);

}  // namespace ingot::format

#endif  // INGOT_RUNTIME_FORMAT_WEIGHT_LAYOUT_H_
