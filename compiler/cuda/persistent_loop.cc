#include "compiler/cuda/persistent_loop.h"

#include <algorithm>
#include <utility>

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
constexpr size_t kMostCalls = 128;
constexpr size_t kMostParameters = 400;

// Stands for the rows that products stage.
constexpr int kStagedRows = -2;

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
  on_chip_[buffer] = axes_ ? elements : 0;
  chip_offsets_[buffer] = std::exchange(chip_bytes_, chip_bytes_ + bytes);
  return true;
}

lower::Launch PersistentLoop::Add(const Part& part, const codegen::View& target,
                                  const ir::Node* product) {
  Require(calls_.size() < kMostCalls);
  needs_wide_indices_ |= part.needs_wide_indices;
  std::vector<std::string> parameters = {"idx row"};
  if (product != nullptr)
    parameters.push_back(StepProduct(graph_, *product).Type() + "& product");
  for (const codegen::Parameter& parameter : part.parameters) {
    parameters.push_back(Cat(parameter.FullType(), " ", parameter.name));
  }
  calls_.push_back(
      {functions_.Add(
           {part.name, Cat("(", Join(parameters), ") {\n",
                           "  const idx thread = threadIdx.x, block = 0, "
                           "blocks = 1;\n",
                           part.text, "}\n")}),
       product == nullptr ? "" : products_.at(product),
       part.parameters,
       {},
       target});
  for (const codegen::Argument& argument : part.arguments) {
    if (const auto* address = std::get_if<codegen::Address>(&argument))
      calls_.back().reads.insert(address->buffer);
  }
  calls_.back().reads.erase(target.buffer);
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
  return Add(*part, target);
}

lower::Launch PersistentLoop::Sum(const ir::Node& node) {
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
  const std::string name = Cat("product", products_.size());
  products_[&node] = name;
  Scope* const root = nest_.tree.root();
  nest_.tree.Add(root, codegen::Declaration{product.Type(), {name}});
  if (is_kept) Write(Add(product.Keep(), {}, &node), root);
  return Add(product.Sum(is_kept, on_chip_),
             {product.StagesRow(on_chip_) ? kStagedRows : codegen::kNoBuffer},
             &node);
}

lower::Launch PersistentLoop::Epilogue(
    const lower::Product& product, std::span<const lower::Product> siblings) {
  lower::Launch launch =
      Add(StepProduct(graph_, *product.node)
              .Finish(product.value, product.target, on_chip_),
          {product.target}, product.node);
  // Of those it reads only what its own thread wrote.
  for (const lower::Product& sibling : siblings)
    calls_.back().reads.erase(sibling.target);
  return launch;
}

void PersistentLoop::Order(const Call& call, Scope* scope) {
  const auto races = [&](const Call* earlier) {
    const codegen::View& other = earlier->target;
    const bool overlaps = call.target.buffer == other.buffer &&
                          other.buffer != codegen::kNoBuffer &&
                          !(call.target.is_disjoint && other.is_disjoint);
    return overlaps || call.reads.contains(other.buffer) ||
           earlier->reads.contains(call.target.buffer);
  };
  if (std::ranges::any_of(since_barrier_, races)) AddBarrier(scope);
  since_barrier_.push_back(&call);
}

void PersistentLoop::AddBarrier(Scope* scope) {
  if (!since_barrier_.empty())
    nest_.tree.Add(scope, codegen::Call{"__syncthreads"});
  since_barrier_.clear();
}

void PersistentLoop::Write(const lower::Steps& steps, Scope* scope) {
  for (const lower::Step& step : steps) {
    if (const auto* launch = std::get_if<lower::Launch>(&step.action)) {
      Order(calls_[launch->kernel], scope);
      Write(*launch, scope);
      continue;
    }
    AddBarrier(scope);
    if (const auto* loop = std::get_if<lower::Loop>(&step.action)) {
      Write(*loop, scope);
    } else {
      Require(std::holds_alternative<lower::Branch>(step.action));
      Write(std::get<lower::Branch>(step.action), scope);
    }
  }
  AddBarrier(scope);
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
    arguments.push_back(
        Cat("(", call.parameters[i].FullType(), ")&",
            chip_offsets_.contains(address->buffer)
                ? Cat("chip[",
                      nest_.Spell(bytes + chip_offsets_[address->buffer]), "]")
                : nest_.tree.Element(address->buffer, DType::kU8, bytes).text));
  }
  nest_.tree.Add(
      scope, codegen::Call{Cat("part_", call.function), std::move(arguments)});
}

Part PersistentLoop::Finish(const lower::Steps& steps) {
  if (chip_bytes_ > 0) {
    nest_.tree.Add(nest_.tree.root(),
                   codegen::Declaration{Cat("__shared__ __align__(",
                                            card_.VectorBytes(), ") u8"),
                                        {"buffers"},
                                        chip_bytes_});
    nest_.tree.Add(nest_.tree.root(),
                   codegen::Definition{"auto", "chip", {"pinned(buffers)"}});
  }
  Scope* const rows =
      nest_.OpenStrided(nest_.tree.root(), rows_, "block", "blocks");
  nest_.tree.Add(
      rows, codegen::Definition{"idx", "row", {nest_.Spell(rows->variable)}});
  Write(steps, rows);
  nest_.tree.Add(nest_.tree.root(), codegen::Call{"await_prefetch"});
  Part kernel = nest_.Finish();
  Require(kernel.parameters.size() <= kMostParameters);
  kernel.name = "loop";
  kernel.needs_wide_indices |= needs_wide_indices_;
  kernel.reads_what_it_writes = true;
  std::string library(!products_.empty() ? StepProduct::Library() : "");
  for (size_t i = 0; i < functions_.kernels().size(); ++i) {
    const codegen::KernelSource& function = functions_.kernels()[i];
    library +=
        Cat("\n// ", function.name, "\nINLINE void part_", i, function.source);
  }
  kernel.library = std::move(library);
  kernel.blocks = BlocksFor(rows_, 1);
  return kernel;
}

}  // namespace ingot::cuda
