// Which tensors become a program's weights.

#ifndef INGOT_RUNTIME_WEIGHT_CHOICE_H_
#define INGOT_RUNTIME_WEIGHT_CHOICE_H_

#include <cstdint>
#include <string>
#include <vector>

namespace ingot {

// With each of these, a name that the model lacks is an error.
enum class WeightMatch : uint8_t {
  kAll,   // As load_state_dict: every parameter and buffer is needed.
  kSome,  // Weights that are not named stay.
  // As kSome, but as if each tensor were written in place. Only this suits a
  // model whose load_state_dict runs Python of its own, which it skips.
  kAssign,
};

// What to take from weights files.
struct WeightChoice {
  // Which state dict of a checkpoint, as in "ema", or "." for its top level.
  // If it is empty, the one whose names fit the model.
  std::string key;
  // Names in the files that the model may lack, as in "cls.*".
  std::vector<std::string> unused;
  WeightMatch match = WeightMatch::kAll;
};

}  // namespace ingot

#endif  // INGOT_RUNTIME_WEIGHT_CHOICE_H_
