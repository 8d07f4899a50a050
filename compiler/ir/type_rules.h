// The type rules of operators that have no regions.

#ifndef COMPILER_IR_TYPE_RULES_H_
#define COMPILER_IR_TYPE_RULES_H_

#include <stdexcept>
#include <vector>

#include "compiler/ir/ir.h"

namespace ingot::ir {

// The text of a `convolution` that has one filter for each channel.
inline constexpr char kDepthwise[] = "depthwise";

// The forms of `attention` beside the plain one, 0, and the causal one, 1. As
// in a softmax, a row that is all -inf gives NaN.
inline constexpr int64_t kSoftmaxOfBiased = 2;
// A bias that is not 0 takes the score's place.
inline constexpr int64_t kSoftmaxOfReplaced = 3;

// A `convolution` has groups if its filters have a fraction of the channels.
int64_t GroupsOf(const Shape& image, const Shape& filters);
inline int64_t GroupsOf(const Function& function, const Node& convolution) {
  return GroupsOf(function.types[convolution.operands[0]].shape,
                  function.types[convolution.operands[1]].shape);
}
inline int64_t GroupsOf(const Builder& builder, const Node& convolution) {
  return GroupsOf(builder.TypeOf(convolution.operands[0]).shape,
                  builder.TypeOf(convolution.operands[1]).shape);
}

class Violation : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// These throw Violation.
void Require(bool holds, const char* rule);
// Sizes that only guards make equal pass.
void RequireMatch(const Type& actual, const Type& expected);
int RequireLiteralBelow(const Size& size, size_t limit);
void CheckTypes(const Module& module, const Function& function,
                const Node& node);

// Whether a valid node's sizes match as they are spelled, with no help from
// guards or from the conditions under which it runs.
bool HasExactTypes(const Module& module, const Function& function,
                   const Node& node);

// The number in a `fill` or an `attention`, if `text` is one.
std::optional<double> ParseNumber(const std::string& text);
std::string NumberText(double number);

// The panels of a `convolution` hold this many terms of each filter side by
// side. It is their text, unless it is 1.
int64_t FoldOf(const Node& convolution);

// Room for all that cpu/fft_plan.inc keeps: three tables of a padded length,
// one of the length, and a shorter one where those are halved.
inline Shape FftTablesShape(const Size& length) { return {9 * length, 2}; }

}  // namespace ingot::ir

#endif  // COMPILER_IR_TYPE_RULES_H_
