// The lambdas through which hand-written kernels read and write tensors.

#ifndef COMPILER_CUDA_LAMBDA_H_
#define COMPILER_CUDA_LAMBDA_H_

#include <optional>
#include <string>

#include "compiler/cuda/nest.h"

namespace ingot::cuda {

// Takes a coordinate (x0, x1, ...) for each of `extents`, and clamps it. With a
// `wide_axis`, its span covers `width` neighbours along that axis.
class Lambda {
 public:
  Lambda(Nest& nest, const std::string& name, const ir::Shape& extents,
         std::optional<int> wide_axis = std::nullopt,
         const std::string& last_parameter = "", int width = kWide);

  const Span& span() const { return span_; }
  const Index& coordinates() const { return coordinates_; }
  std::string Lane() const { return nest_.Spell(span_.inner->variable); }

  // `last` is its last statement, after the span's inner scope.
  void Close(std::optional<codegen::Action> last) const;

 private:
  Nest& nest_;
  Span span_;
  Index coordinates_;
};

// For a lambda that stores: leaves out the neighbours past the end of its wide
// axis, which it would else clamp.
void StopAtEnd(Nest& nest, const Lambda& lambda, int axis,
               const ir::Size& extent);

}  // namespace ingot::cuda

#endif  // COMPILER_CUDA_LAMBDA_H_
