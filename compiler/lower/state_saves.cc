#include "compiler/lower/state_saves.h"

#include <utility>
#include <vector>

#include "compiler/codegen/indexing.h"

namespace ingot::lower {
namespace {

using codegen::View;
using ir::Size;

constexpr int64_t kIndexBytes = sizeof(int64_t);

struct Axis {
  Size count;
  Size stride;
  Size index_stride;
};

// As format::StatePart.
struct Part {
  Size offset;
  Size run_bytes;
  codegen::Argument indices = Size(0);
  Size index_limit;
  Size index_step;
  std::vector<Axis> axes;
};

void Save(Writer& writer, int buffer, Part part) {
  std::erase_if(part.axes, [](const Axis& axis) { return axis.count == 1; });
  while (!part.axes.empty() && part.axes.back().stride == part.run_bytes &&
         part.axes.back().index_stride == 0) {
    part.run_bytes = part.run_bytes * part.axes.back().count;
    part.axes.pop_back();
  }
  SaveState save{writer.procedure().buffers[buffer].number,
                 {part.offset, part.run_bytes, part.indices, part.index_limit,
                  part.index_step}};
  for (const auto& [count, stride, index_stride] : part.axes) {
    save.part.insert(save.part.end(), {count, stride, index_stride});
  }
  writer.Append({std::move(save)});
}

// Indices are mostly a few positions, broadcast, and only those get memory.
View StoreIndices(Writer& writer, ir::Value indices) {
  const codegen::Graph& graph = writer.graph();
  ir::Value source = indices;
  while (graph.buffer[source] == codegen::kNoBuffer &&
         graph.schedule.definition[source]->kind() == ir::OpKind::kMovement) {
    source = graph.schedule.definition[source]->operands[0];
  }
  writer.Materialize(source);
  return writer.Strided(indices, std::vector(graph.TypeOf(indices).rank(), 1),
                        {});
}

}  // namespace

void SaveWhole(Writer& writer, int buffer) {
  Save(writer, buffer, {.run_bytes = writer.procedure().buffers[buffer].bytes});
}

void SaveOverwritten(Writer& writer, const ir::Node& node, int buffer) {
  const ir::Type& type = writer.graph().TypeOf(node.result());
  const ir::Shape& written = writer.graph().TypeOf(node.operands[1]).shape;
  const std::vector<Size> strides = codegen::ContiguousStrides(type.shape);
  const int64_t element = DTypeBytes(type.dtype);
  Part part{.run_bytes = element};
  for (size_t i = 0; i < written.size(); ++i) {
    part.axes.push_back({written[i], strides[i] * element, 0});
  }
  Size& stride = part.axes[node.Literal(0)].stride;
  if (node.op == ir::Op::kUpdate) {
    part.offset = stride * node.sizes[1];
    stride = stride * node.sizes[2];
  } else {
    const View indices = StoreIndices(writer, node.operands[1]);
    part.indices =
        codegen::Address{indices.buffer, indices.offset * kIndexBytes};
    part.index_limit = type.shape[node.Literal(0)];
    part.index_step = std::exchange(stride, 0);
    for (size_t i = 0; i < written.size(); ++i) {
      part.axes[i].index_stride = indices.strides[i] * kIndexBytes;
    }
  }
  Save(writer, buffer, std::move(part));
}

Steps TakeSaves(Steps& steps) {
  Steps saves;
  for (Step& step : steps) {
    if (std::holds_alternative<SaveState>(step.action)) {
      saves.push_back({step.action});
    } else if (auto* loop = std::get_if<Loop>(&step.action)) {
      Steps body = TakeSaves(loop->body);
      if (body.empty()) continue;
      saves.push_back({Loop{loop->index, loop->count, std::move(body)}});
    } else if (auto* branch = std::get_if<Branch>(&step.action)) {
      Branch sides{branch->flag, branch->condition, TakeSaves(branch->taken),
                   TakeSaves(branch->otherwise)};
      if (sides.taken.empty() && sides.otherwise.empty()) continue;
      saves.push_back({std::move(sides)});
    }
  }
  std::erase_if(steps, [](const Step& step) {
    return std::holds_alternative<SaveState>(step.action);
  });
  return saves;
}

}  // namespace ingot::lower
