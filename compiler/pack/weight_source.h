// The contents of a program's DATA section.

#ifndef COMPILER_PACK_WEIGHT_SOURCE_H_
#define COMPILER_PACK_WEIGHT_SOURCE_H_

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/format/description.h"
#include "runtime/view.h"
#include "runtime/weight_choice.h"
#include "runtime/weights/advice.h"
#include "runtime/weights/weights_file.h"

namespace ingot::pack {

// If there are any paths, they supply every parameter and buffer, by name.
struct UserWeights {
  std::vector<std::string> paths;
  WeightChoice choice;
  internal::Syntax syntax = internal::Syntax::kCommandLine;
};

class WeightSource {
 public:
  // Finds a value for every weight and state, or throws UserError.
  WeightSource(const format::Description& description,
               const std::string& captured_path, const UserWeights& user);

  // Gives the section to `sink` in pieces, with one converted tensor in memory
  // at a time.
  void Stream(const std::function<void(std::string_view)>& sink) const;

  // The ZERO section, or nothing if Stream leaves out no state.
  const std::string& zeros() const { return zeros_; }

 private:
  void TakeFromUser(const UserWeights& user);
  void TakeTheRestFromCapture(const std::string& path);
  void FindZeros();

  const format::Description& description_;
  WeightsFile supplied_;
  WeightsFile captured_;
  std::vector<NamedView> supplied_tensors_;
  std::vector<NamedView> captured_tensors_;
  std::vector<const AnyView*> values_;
  std::string zeros_;
};

}  // namespace ingot::pack

#endif  // COMPILER_PACK_WEIGHT_SOURCE_H_
