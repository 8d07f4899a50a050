#include "compiler/codegen/indexing.h"

#include <algorithm>

#include "compiler/base/error.h"

namespace ingot::codegen {
namespace {

using ir::AtomKind;
using ir::Op;
using ir::Size;

int CountDivisions(const Size& size) {
  int count = 0;
  ir::Contains(size, [&](const ir::Atom& atom) {
    if (atom.kind == AtomKind::kFloorDiv || atom.kind == AtomKind::kMod)
      ++count;
    return false;
  });
  return count;
}

// Spells one mod(a, b) as a - b * floordiv(a, b), if a neighbour cancels that.
std::optional<Size> CancelOneDivision(const Size& size) {
  for (const ir::Term& term : size.terms()) {
    for (const ir::AtomPtr& mod : term.factors) {
      if (mod->kind != AtomKind::kMod || !HasLocalVariable(mod->left)) continue;
      const Size spelled =
          mod->left - mod->right * ir::FloorDiv(mod->left, mod->right);
      Size result = size;
      for (ir::Term other : size.terms()) {
        const auto found =
            std::ranges::find_if(other.factors, [&](const ir::AtomPtr& atom) {
              return ir::CompareAtoms(atom, mod) == 0;
            });
        if (found == other.factors.end()) continue;
        other.factors.erase(found);
        const Size scale =
            other.factors.empty() ? Size(other.coefficient) : Size(0, {other});
        result = result + scale * (spelled - Size(mod));
      }
      if (CountDivisions(result) < CountDivisions(size)) return result;
    }
  }
  return std::nullopt;
}

// Axes that a reshape leaves alone keep their indices.
Index ReshapedIndex(const ir::Shape& source, const ir::Shape& result,
                    const Index& index) {
  const auto [source_first, result_first] =
      std::ranges::mismatch(source, result);
  auto source_last = source.end();
  auto result_last = result.end();
  while (source_last != source_first && result_last != result_first &&
         source_last[-1] == result_last[-1]) {
    --source_last;
    --result_last;
  }
  const auto first = index.begin() + (result_first - result.begin());
  const auto last = index.begin() + (result_last - result.begin());
  const Index middle = Unflatten(
      Offset({first, last}, ContiguousStrides({result_first, result_last})),
      {source_first, source_last});
  Index mapped(index.begin(), first);
  mapped.insert(mapped.end(), middle.begin(), middle.end());
  mapped.insert(mapped.end(), last, index.end());
  return mapped;
}

}  // namespace

bool HasLocalVariable(const Size& size) {
  return ir::Contains(size, [](const ir::Atom& atom) {
    return atom.is_variable() && atom.id >= kFirstLocalId;
  });
}

std::vector<Size> ContiguousStrides(const ir::Shape& shape) {
  std::vector<Size> strides(shape.size(), 1);
  for (size_t i = shape.size(); i-- > 1;)
    strides[i - 1] = strides[i] * shape[i];
  return strides;
}

Size Offset(const Index& index, const std::vector<Size>& strides) {
  Size offset = 0;
  for (size_t i = 0; i < index.size(); ++i) {
    offset = offset + index[i] * strides[i];
  }
  while (const std::optional<Size> simpler = CancelOneDivision(offset)) {
    offset = *simpler;
  }
  return offset;
}

Index Unflatten(Size flat, const ir::Shape& shape) {
  Index index(shape.size(), 0);
  const size_t first =
      std::ranges::find_if(shape, [](const Size& s) { return s != 1; }) -
      shape.begin();
  if (first == shape.size()) return index;
  for (size_t i = shape.size() - 1; i > first; --i) {
    index[i] = ir::Mod(flat, shape[i]);
    flat = ir::FloorDiv(flat, shape[i]);
  }
  index[first] = flat;
  return index;
}

Index SourceIndex(const ir::Function& function, const ir::Node& node,
                  Index index) {
  const ir::Shape& source = function.types[node.operands[0]].shape;
  switch (node.op) {
    case Op::kReshape:
      return ReshapedIndex(source, function.types[node.result()].shape, index);
    case Op::kBroadcast:
      for (size_t i = 0; i < source.size(); ++i) {
        if (source[i] == 1) index[i] = 0;
      }
      return index;
    case Op::kPermute: {
      Index mapped(index.size());
      for (size_t i = 0; i < index.size(); ++i) {
        mapped[node.Literal(i)] = index[i];
      }
      return mapped;
    }
    case Op::kSlice:
      index[node.Literal(0)] =
          node.sizes[1] + index[node.Literal(0)] * node.sizes[2];
      return index;
    case Op::kWindow: {
      const auto at = index.begin() + node.Literal(0);
      at[0] = at[0] * node.sizes[1] + at[1] * node.sizes[2];
      index.erase(at + 1);
      return index;
    }
    case Op::kUnpanels:
      return {ir::FloorDiv(index[1], format::kPanelWidth), index[0],
              ir::Mod(index[1], format::kPanelWidth)};
    case Op::kPanels: {
      // The last panel repeats the last column.
      const auto at = index.end() - 3;
      const Size column =
          ir::Min(at[0] * format::kPanelWidth + at[2], source.back() - 1);
      at[0] = at[1];
      at[1] = column;
      index.pop_back();
      return index;
    }
    default:
      throw InternalError("not a movement node");
  }
}

}  // namespace ingot::codegen
