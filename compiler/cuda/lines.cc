#include "compiler/cuda/lines.h"

#include <algorithm>
#include <bit>

#include "compiler/base/text.h"
#include "compiler/codegen/loop_nests.h"
#include "compiler/codegen/scalar_ops.h"
#include "compiler/cuda/nest.h"

namespace ingot::cuda {
namespace {

using codegen::Call;
using codegen::Declaration;
using ir::Size;

constexpr int64_t kMostThreads = 1024;

constexpr std::string_view kLibrary =
#include "compiler/cuda/lines.quoted.inc"
    ;

// The lines of a node's operand along its axis.
struct Lines {
  Lines(const codegen::Graph& graph, const ir::Node& node)
      : type(graph.TypeOf(node.operands.back())),
        axis(node.Literal(0)),
        length(type.shape[axis]),
        strides(codegen::ContiguousStrides(type.shape)),
        starts(type.shape) {
    starts[axis] = 1;
    count = ir::Product(starts);
    nonempty_count = count * ir::Min(length, 1);
  }

  const ir::Type& type;
  int axis;
  Size length;
  std::vector<Size> strides;
  ir::Shape starts;
  Size count;
  Size nonempty_count;
};

Part SortByBlocks(const codegen::Graph& graph, const ir::Node& node,
                  int target) {
  const Lines lines(graph, node);
  Nest nest(graph);
  nest.NoteReach(lines.type.Elements());
  Scope* loop =
      nest.OpenStrided(nest.tree.root(), lines.count, "block", "blocks");
  const ir::Shape& result = graph.TypeOf(node.result()).shape;
  const Index start = codegen::Unflatten(loop->variable, lines.starts);
  const codegen::Scalar keys =
      nest.tree.Element(graph.buffer[node.operands[0]], lines.type.dtype,
                        codegen::Offset(start, lines.strides));
  const codegen::Scalar order = nest.tree.Element(
      target, DType::kI64,
      codegen::Offset(start, codegen::ContiguousStrides(result)));
  nest.tree.Add(
      loop,
      Call{node.sizes[1] == 1 ? "argsort_block<true>" : "argsort_block<false>",
           {"&" + keys.text, "&" + order.text, nest.Spell(lines.length),
            nest.Spell(result[lines.axis]),
            nest.Spell(lines.strides[lines.axis])}});
  nest.tree.Close(loop);
  Part part = nest.Finish();
  part.name = "argsort";
  // Else the compiler may keep `order` in registers across a barrier.
  part.reads_what_it_writes = true;
  const auto pairs = static_cast<uint64_t>(
      std::clamp(ir::RangeOf(lines.length).high / 2, kWarp, kMostThreads));
  part.threads = static_cast<int64_t>(std::bit_ceil(pairs));
  part.blocks = BlocksFor(lines.nonempty_count, 1);
  part.library = kLibrary;
  return part;
}

Part ScanByWarps(const codegen::Graph& graph, const ir::Node& node,
                 int target) {
  constexpr int64_t kWarps = kThreads / kWarp;
  const Lines lines(graph, node);
  Nest nest(graph);
  nest.NoteReach(lines.type.Elements());
  Scope* line = nest.OpenStrided(nest.tree.root(), lines.count,
                                 Cat("block * ", kWarps, " + thread / 32"),
                                 Cat("blocks * ", kWarps));
  const std::string accumulator =
      codegen::ScanAccumulator(node, lines.type.dtype);
  nest.tree.Add(line, Declaration{accumulator, {"running"}});
  // Lanes past the end repeat the last element, after every lane that counts.
  Scope* run = nest.OpenStrided(line, lines.length, "0", "32");
  const std::string own = Cat(nest.Spell(run->variable), " + thread % 32");
  Index index = codegen::Unflatten(line->variable, lines.starts);
  index[lines.axis] = nest.Bind(run, own, lines.length);
  const std::string next = nest.Evaluate(node.operands[0], index).text;
  nest.tree.Add(run, Declaration{accumulator, {"own"}});
  nest.tree.Add(run, Call{"own.Add", {next}});
  nest.tree.Add(
      run, codegen::Definition{"auto", "result", {"scan_warp(running, own)"}});
  const codegen::Scalar element = nest.tree.Element(
      target, lines.type.dtype, codegen::Offset(index, lines.strides));
  nest.tree.AddIf(run, Cat(own, " < ", nest.Spell(lines.length)),
                  codegen::Assignment{element.text, {"result"}});
  nest.CloseUpTo(run, nest.tree.root());
  Part part = nest.Finish();
  part.name = "scan";
  part.blocks = BlocksFor(lines.nonempty_count, kWarps);
  part.library = kLibrary;
  return part;
}

// The shared generator's statements, with a thread for each line.
Part WalkByThreads(const codegen::Graph& graph, const ir::Node& node,
                   int target) {
  const codegen::KernelBody body = codegen::WriteLines(graph, node, target, {});
  Part part{.name = body.name,
            .arguments = body.arguments,
            .needs_wide_indices = true,
            .reads_what_it_writes = true};
  std::vector<std::string> names;
  for (const codegen::Argument& argument : body.arguments) {
    const std::string name = Cat("a", names.size());
    const bool is_address = std::holds_alternative<codegen::Address>(argument);
    part.parameters.push_back({is_address ? "u8" : "i64", name, is_address});
    names.push_back("(i64)" + name);
  }
  part.parameters.push_back({"i64", "lines"});
  part.arguments.emplace_back(body.count);
  part.text = Cat("  const i64 args[] = {", Join(names), R"(};
  for (i64 i = block * kThreads + thread; i < lines; i += blocks * kThreads) {
    walk(args, i, i + 1);
  }
)");
  part.blocks = BlocksFor(body.count, kThreads);
  part.library =
      Cat("INLINE void walk(const i64* args, i64 begin, i64 end) {\n",
          body.text, "}\n");
  return part;
}

}  // namespace

Part LinesLaunch(const codegen::Graph& graph, const ir::Node& node,
                 int target) {
  if (node.op == ir::Op::kArgsort) return SortByBlocks(graph, node, target);
  const Lines lines(graph, node);
  const bool is_long_row =
      lines.strides[lines.axis] == 1 && ir::RangeOf(lines.length).high >= kWarp;
  // Regrouping a product could turn an overflow and a zero into NaN.
  return node.op == ir::Op::kScan && is_long_row && node.text != "mul"
             ? ScanByWarps(graph, node, target)
             : WalkByThreads(graph, node, target);
}

}  // namespace ingot::cuda
