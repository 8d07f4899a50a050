#include "compiler/cuda/emitter.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <span>
#include <utility>

#include "compiler/base/error.h"
#include "compiler/cuda/assertion.h"
#include "compiler/cuda/attention.h"
#include "compiler/cuda/blas_calls.h"
#include "compiler/cuda/compose.h"
#include "compiler/cuda/launches.h"
#include "compiler/cuda/lines.h"
#include "compiler/cuda/maps.h"
#include "compiler/cuda/persistent_loop.h"
#include "compiler/cuda/row_products.h"
#include "compiler/cuda/tiled_products.h"
#include "compiler/lower/writer.h"
#include "compiler/target/target_set.h"

namespace ingot::cuda {
namespace {

using Siblings = std::span<const lower::Product>;

class CudaEmitter final : public lower::Emitter {
 public:
  CudaEmitter(lower::Writer& writer, const std::vector<Target>& cards,
              const ProductOptions& options)
      : writer_(writer),
        graph_(writer.graph()),
        cards_(cards),
        card_(CommonTarget(cards)),
        options_(options) {}

  void Map(ir::Value value, const codegen::View& target) override {
    if (loop_) return writer_.Append({loop_->Map(value, target)});
    Run(MapLaunch(graph_, value, target));
  }

  void CopyBytes(const lower::Copy& copy) override {
    if (copy.target == copy.source || copy.bytes == 0) return;
    Run(CopyLaunch(copy.target, copy.source, copy.bytes));
  }

  void Lines(const ir::Node& node, int target) override {
    Run(LinesLaunch(graph_, node, target));
  }

  void Multiply(Siblings products) override {
    if (graph_.TypeOf(products[0].value).Elements() == 0) return;
    ir::Size is_row = 1;
    for (const lower::Product& product : products) {
      StoreUnlessCheap(product.node->operands[1]);
      is_row = ir::Min(is_row, IsRowProduct(graph_, *product.node));
    }
    if (loop_) return MultiplyInLoop(products);
    Either(
        is_row, [&] { MultiplyRow(products); },
        [&] { MultiplyMatrix(products); });
  }

  void LibraryCall(const ir::Node& node, int target) override {
    if (node.op != ir::Op::kAttention) {
      throw InternalError("CUDA's only library call is attention");
    }
    if (loop_) throw lower::RowsAreNeededTogether();
    for (const ir::Value operand : node.operands) StoreUnlessCheap(operand);
    const auto attend = [&](bool has_few_queries) {
      for (Part& part : AttentionParts(writer_, node, target, has_few_queries))
        Run(std::move(part));
    };
    Either(
        HasFewQueries(graph_, node), [&] { attend(true); },
        [&] { attend(false); });
  }

  void Require(int flags, const std::vector<std::string>& messages) override {
    if (loop_) throw lower::RowsAreNeededTogether();
    const Kernel kernel = AssertionKernel(messages);
    writer_.Append({lower::Check{
        flags, messages, writer_.kernels().Add(kernel.identity, kernel.code)}});
  }

  bool StartFusing(const ir::Node& loop) override {
    loop_.emplace(graph_, loop, card_);
    return true;
  }

  ir::Size MakePrivate(int buffer, const ir::Type& type,
                       const ir::Size& bytes) override {
    return loop_->TryOnChip(buffer, type) ? 0 : bytes;
  }

  lower::Launch Fuse(const lower::Steps& steps,
                     const ir::Size& /*trips*/) override {
    return launches_.Add(loop_->Finish(steps));
  }

  void StopFusing() override { loop_.reset(); }

  void Finish(lower::Steps& steps) override {
    launches_.Resolve(steps, writer_.kernels());
  }

 private:
  void StoreUnlessCheap(ir::Value value) {
    if (!IsCheapToRead(graph_, value)) writer_.Materialize(value);
  }

  void MultiplyInLoop(Siblings products) {
    // A lone product reads its one row once, whatever that costs.
    if (products.size() > 1) StoreUnlessCheap(products[0].node->operands[0]);
    for (const lower::Product& product : products)
      writer_.Append({loop_->Sum(*product.node)});
    for (const lower::Product& product : products) {
      writer_.Append({loop_->Epilogue(product, products)});
      writer_.Place(product.value, product.target);
    }
  }

  void MultiplyRow(Siblings products) {
    if (!CanComputeRow(graph_, *products[0].node))
      writer_.Materialize(products[0].node->operands[0]);
    std::vector<Part> parts;
    for (const lower::Product& product : products) {
      parts.push_back(RowPart(graph_, product));
      writer_.Place(product.value, product.target);
    }
    Run(AreChained(graph_, products) ? InSequence(parts)
                                     : SideBySide(std::move(parts)),
        products);
  }

  void MultiplyMatrix(Siblings products) {
    const ir::Value left = products[0].node->operands[0];
    // Many blocks read it, and copy it in the background only as it is stored.
    const ir::Node* source =
        graph_.schedule.definition[writer_.BeneathReshapes(left)];
    if (!IsCheapToRead(graph_, left) ||
        (source != nullptr && source->op == ir::Op::kCast &&
         !ir::IsWidening(graph_.function, *source))) {
      writer_.Materialize(left);
    }
    const bool may_use_blas = std::ranges::any_of(
        products,
        [&](const lower::Product& product) { return UsesBlas(product) != 0; });
    if (!may_use_blas)
      return MultiplyTiles(products, ClassesOf(graph_, products));
    for (const lower::Product& product : products) {
      const Siblings alone(&product, 1);
      writer_.SetSubject(product.value);
      Either(
          UsesBlas(product),
          [&] {
            CallBlas(writer_, product, options_.blas == format::BlasUse::kTf32);
          },
          [&] { MultiplyTiles(alone, ClassesOf(graph_, alone)); });
      writer_.Place(product.value, product.target);
    }
  }

  ir::Size UsesBlas(const lower::Product& product) const {
    return options_.blas == format::BlasUse::kNone
               ? 0
               : SuitsBlas(graph_, *product.node);
  }

  void MultiplyTiles(Siblings products, std::span<const ProductClass> classes) {
    Either(
        classes[0].condition,
        [&] {
          for (Part& part : TiledParts(writer_, products, classes[0],
                                       options_.tiles, cards_))
            Run(std::move(part), products);
        },
        [&] { MultiplyTiles(products, classes.subspan(1)); });
  }

  void Run(Part part, Siblings products = {}) {
    if (loop_) throw lower::RowsAreNeededTogether();
    lower::Step step{launches_.Add(std::move(part))};
    for (const lower::Product& product : products)
      step.subjects.push_back(product.value);
    writer_.Append(std::move(step));
  }

  void Either(const ir::Size& condition, const std::function<void()>& taken,
              const std::function<void()>& otherwise) {
    if (condition.is_constant()) return condition != 0 ? taken() : otherwise();
    lower::Branch branch{.condition = condition};
    branch.taken = writer_.Block(taken);
    branch.otherwise = writer_.Block(otherwise);
    writer_.Append({std::move(branch)});
  }

  lower::Writer& writer_;
  const codegen::Graph& graph_;
  const std::vector<Target>& cards_;
  const Target card_;  // What they have in common.
  const ProductOptions& options_;
  Launches launches_;
  std::optional<PersistentLoop> loop_;
};

}  // namespace

std::unique_ptr<lower::Emitter> NewEmitter(lower::Writer& writer,
                                           const std::vector<Target>& cards,
                                           const ProductOptions& options) {
  return std::make_unique<CudaEmitter>(writer, cards, options);
}

}  // namespace ingot::cuda
