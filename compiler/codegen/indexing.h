// Index arithmetic: where a view's element lies in its source.

#ifndef COMPILER_CODEGEN_INDEXING_H_
#define COMPILER_CODEGEN_INDEXING_H_

#include <vector>

#include "compiler/ir/ir.h"

namespace ingot::codegen {

using Index = std::vector<ir::Size>;

// Ids from here up belong to a kernel's own loops, not to the graph.
inline constexpr int kFirstLocalId = 1 << 28;
bool HasLocalVariable(const ir::Size& size);

std::vector<ir::Size> ContiguousStrides(const ir::Shape& shape);

// The sum of index times stride, without the divisions that cancel.
ir::Size Offset(const Index& index, const std::vector<ir::Size>& strides);

// The index of row-major element `flat`.
Index Unflatten(ir::Size flat, const ir::Shape& shape);

// The operand's index that a movement node, or `panels`, reads at `index`.
Index SourceIndex(const ir::Function& function, const ir::Node& node,
                  Index index);

}  // namespace ingot::codegen

#endif  // COMPILER_CODEGEN_INDEXING_H_
