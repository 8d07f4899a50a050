#include "compiler/cuda/persistent_loop.h"

#include <algorithm>

#include "compiler/base/text.h"
#include "compiler/cuda/maps.h"
#include "compiler/cuda/step_products.h"
#include "compiler/lower/emitter.h"

namespace ingot::cuda {
namespace {

using codegen::Scope;

// Streamed weights must stay in the first cache.
constexpr int64_t kMostStreamedPerThread = 256;
// Products' rows and buffers share a block's 48 KiB.
constexpr int64_t kMostDepth = 4096;
constexpr int64_t kMostChipBytes = 20 * 1024;
// These bound the time to compile, and the 4 KiB of a kernel's parameters.
constexpr size_t kMostCalls = 96;
constexpr size_t kMostParameters = 400;

void Require(bool holds) {
  if (!holds) throw lower::RowsAreNeededTogether();
}

}  // namespace

PersistentLoop::PersistentLoop(const codegen::Graph& graph,
                               const ir::Node& loop, const Target& card)
    : graph_(graph),
      card_(card),
      axes_(schedule::FindRowAxes(graph.function, loop)),
      rows_(axes_ ? axes_->rows : 1),
      nest_(graph) {
  NoteRegions(loop);
  // Most of the parts' loops then become one test.
  nest_.tree.Add(nest_.tree.root(),
                 codegen::Call{"__builtin_assume", {"threadIdx.x < kThreads"}});
}

void PersistentLoop::NoteRegions(const ir::Node& node) {
  for (const ir::Region& region : node.regions) {
    regions_.insert(&region);
    for (const ir::Node& inner : region.nodes) NoteRegions(inner);
  }
}

bool PersistentLoop::TryOnChip(int buffer, const ir::Type& type) {
  ir::Shape row = type.shape;
  std::erase(row, ir::Size(1));
  if (axes_) {
    // With no other axis of that size, the rows surely lie one after another.
    if (std::ranges::count(row, rows_) != 1 || row[0] != rows_) return false;
    row.erase(row.begin());
  }
  const ir::Size elements = ir::Product(row);
  if (!elements.is_constant() || elements == 0) return false;
  // The compiler may read a few neighbours with one wider, aligned load.
  const int64_t widest = card_.VectorBytes();
  const int64_t bytes =
      ir::CeilDiv(elements * DTypeBytes(type.dtype), widest).constant() *
      widest;
  if (chip_bytes_ + bytes > kMostChipBytes) return false;
  chip_bytes_ += bytes;
  on_chip_[buffer] = axes_ ? elements : 0;
  chip_names_[buffer] = nest_.tree.NewName('s');
  nest_.tree.Add(
      nest_.tree.root(),
      codegen::Declaration{Cat("__shared__ __align__(", widest, ") u8"),
                           {chip_names_[buffer]},
                           bytes});
  return true;
}

lower::Launch PersistentLoop::Add(const Part& part,
                                  const std::string& product_type) {
  Require(calls_.size() < kMostCalls);
  needs_wide_indices_ |= part.needs_wide_indices;
  std::vector<std::string> parameters = {"idx row"};
  if (!product_type.empty()) parameters.push_back(product_type + "& product");
  for (const codegen::Parameter& parameter : part.parameters) {
    parameters.push_back(Cat(parameter.FullType(), " ", parameter.name));
  }
  calls_.push_back(
      {functions_.Add(
           {part.name, Cat("(", Join(parameters), ") {\n",
                           "  const idx thread = threadIdx.x, block = 0, "
                           "blocks = 1;\n",
                           part.text, "}\n")}),
       product_type.empty() ? "" : Cat("product", products_), part.parameters});
  return {static_cast<int>(calls_.size() - 1), part.arguments};
}

lower::Launch PersistentLoop::Map(ir::Value value,
                                  const codegen::View& target) {
  std::optional<int> axis;
  if (axes_) {
    Require(axes_->axis.contains(value));
    axis = axes_->axis.at(value);
  }
  const std::optional<Part> part =
      MapPart(graph_, value, target, axis, on_chip_);
  Require(part.has_value());
  return Add(*part);
}

lower::Launch PersistentLoop::Product(const ir::Node& node, ir::Value value,
                                      int target) {
  const ProductSizes sizes(graph_, node);
  Require(sizes.batch_axes.empty() && sizes.rows == rows_ &&
          sizes.columns.is_constant() && sizes.depth.is_constant() &&
          sizes.depth != 0);
  constexpr int64_t kMostPadding = 128;
  Require((depth_ += sizes.depth.constant() + kMostPadding) <= kMostDepth);
  const StepProduct product(graph_, node);
  const int most_kept = (card_.Registers() + 1) / 2;
  const bool is_kept =
      !regions_.contains(graph_.schedule.region[node.operands[1]]) &&
      kept_per_thread_ + product.WeightsPerThread() <= most_kept;
  (is_kept ? kept_per_thread_ : streamed_per_thread_) +=
      product.WeightsPerThread();
  Require(streamed_per_thread_ <= kMostStreamedPerThread);
  ++products_;
  Scope* const root = nest_.tree.root();
  nest_.tree.Add(
      root, codegen::Declaration{product.Type(), {Cat("product", products_)}});
  if (is_kept) Write(Add(product.Keep(), product.Type()), root);
  return Add(product.Run(value, target, is_kept, on_chip_), product.Type());
}

void PersistentLoop::Write(const lower::Steps& steps, Scope* scope) {
  for (const lower::Step& step : steps) {
    if (const auto* launch = std::get_if<lower::Launch>(&step.action)) {
      Write(*launch, scope);
      nest_.tree.Add(scope, codegen::Call{"__syncthreads"});
    } else if (const auto* loop = std::get_if<lower::Loop>(&step.action)) {
      Write(*loop, scope);
    } else {
      Require(std::holds_alternative<lower::Branch>(step.action));
      Write(std::get<lower::Branch>(step.action), scope);
    }
  }
  nest_.tree.Close(scope);
}

void PersistentLoop::Write(const lower::Loop& loop, Scope* scope) {
  Scope* body = nest_.OpenStrided(scope, bind_(loop.count), "0", "1");
  body->loop().hint = codegen::Hint::kKeepRolled;
  bind_.Bind(loop.index, body->variable);
  Write(loop.body, body);
}

void PersistentLoop::Write(const lower::Branch& branch, Scope* scope) {
  Require(branch.flag == codegen::kNoBuffer);
  const std::string condition = nest_.Spell(bind_(branch.condition));
  Write(branch.taken, nest_.tree.OpenBlock(
                          scope, codegen::If{Cat("(", condition, ") != 0")}));
  Write(branch.otherwise, nest_.tree.OpenBlock(scope, codegen::Else{}));
}

void PersistentLoop::Write(const lower::Launch& launch, Scope* scope) {
  const Call& call = calls_[launch.kernel];
  std::vector<std::string> arguments = {scope->depth == 0 ? "0" : "row"};
  if (!call.product.empty()) arguments.push_back(call.product);
  for (size_t i = 0; i < launch.arguments.size(); ++i) {
    const auto* address = std::get_if<codegen::Address>(&launch.arguments[i]);
    if (address == nullptr) {
      arguments.push_back(
          nest_.Spell(bind_(std::get<ir::Size>(launch.arguments[i]))));
      continue;
    }
    const ir::Size bytes = bind_(address->bytes);
    nest_.NoteReach(bytes);
    arguments.push_back(Cat(
        "(", call.parameters[i].FullType(), ")&",
        chip_names_.contains(address->buffer)
            ? Cat(chip_names_[address->buffer], "[", nest_.Spell(bytes), "]")
            : nest_.tree.Element(address->buffer, DType::kU8, bytes).text));
  }
  nest_.tree.Add(
      scope, codegen::Call{Cat("part_", call.function), std::move(arguments)});
}

Kernel PersistentLoop::Finish(const lower::Steps& steps) {
  Scope* const rows =
      nest_.OpenStrided(nest_.tree.root(), rows_, "block", "blocks");
  nest_.tree.Add(
      rows, codegen::Definition{"idx", "row", {nest_.Spell(rows->variable)}});
  Write(steps, rows);
  Part kernel = nest_.Finish();
  Require(kernel.parameters.size() <= kMostParameters);
  kernel.name = "loop";
  kernel.needs_wide_indices |= needs_wide_indices_;
  kernel.reads_what_it_writes = true;
  std::string library(products_ > 0 ? StepProduct::Library() : "");
  for (size_t i = 0; i < functions_.kernels().size(); ++i) {
    const codegen::KernelSource& function = functions_.kernels()[i];
    library +=
        Cat("\n// ", function.name, "\nINLINE void part_", i, function.source);
  }
  return KernelOf(kernel, BlocksFor(rows_, 1), library);
}

}  // namespace ingot::cuda
