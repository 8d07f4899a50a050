#include "compiler/cuda/lambda.h"

#include <utility>
#include <vector>

#include "compiler/base/text.h"

namespace ingot::cuda {

Lambda::Lambda(Nest& nest, const std::string& name, const ir::Shape& extents,
               std::optional<int> wide_axis, const std::string& last_parameter,
               int width)
    : nest_(nest) {
  std::vector<std::string> parameters;
  for (size_t i = 0; i < extents.size(); ++i) {
    parameters.push_back(Cat("idx x", i));
  }
  if (!last_parameter.empty()) parameters.push_back(last_parameter);
  Scope* const body = nest.tree.OpenBlock(
      nest.tree.root(), codegen::Closure{name, std::move(parameters)});
  span_ = {body, body};
  for (int i = 0; i < std::ssize(extents); ++i) {
    if (i == wide_axis) {
      span_ = nest.OpenNeighbours(body, Cat("x", i), extents[i], width);
      coordinates_.push_back(span_.position);
    } else {
      coordinates_.push_back(
          extents[i] == 1 ? 0 : nest.Bind(body, Cat("x", i), extents[i]));
    }
  }
}

void Lambda::Close(std::optional<codegen::Action> last) const {
  nest_.CloseInner(span_, std::move(last));
  nest_.tree.Close(span_.outer);
}

void StopAtEnd(Nest& nest, const Lambda& lambda, int axis,
               const ir::Size& extent) {
  if (IsMultiple(extent, kWide)) return;
  nest.tree.AddIf(
      lambda.span().inner,
      Cat("x", axis, " + ", lambda.Lane(), " >= ", nest.Spell(extent)),
      codegen::Break{});
}

}  // namespace ingot::cuda
