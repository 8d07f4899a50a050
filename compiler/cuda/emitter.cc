#include "compiler/cuda/emitter.h"

#include <functional>
#include <optional>
#include <span>
#include <utility>

#include "compiler/base/error.h"
#include "compiler/cuda/assertion.h"
#include "compiler/cuda/attention.h"
#include "compiler/cuda/blas_calls.h"
#include "compiler/cuda/lines.h"
#include "compiler/cuda/maps.h"
#include "compiler/cuda/persistent_loop.h"
#include "compiler/cuda/products.h"
#include "compiler/lower/writer.h"

namespace ingot::cuda {
namespace {

class CudaEmitter final : public lower::Emitter {
 public:
  CudaEmitter(lower::Writer& writer, const Target& card,
              const ProductOptions& options)
      : writer_(writer),
        graph_(writer.graph()),
        card_(card),
        options_(options) {}

  void Map(ir::Value value, const codegen::View& target) override {
    if (loop_) return writer_.Append({loop_->Map(value, target)});
    Run(MapKernel(graph_, value, target));
  }

  void CopyBytes(const lower::Copy& copy) override {
    if (copy.target == copy.source || copy.bytes == 0) return;
    Run(CopyKernel(copy.target, copy.source, copy.bytes));
  }

  void Lines(const ir::Node& node, int target) override {
    Run(LinesKernel(graph_, node, target));
  }

  void Product(const ir::Node& product, ir::Value value, int target) override {
    if (graph_.TypeOf(value).Elements() == 0) return;
    if (loop_) {
      // It reads its one row once, whatever that costs.
      StoreUnlessCheap(product.operands[1]);
      return writer_.Append({loop_->Product(product, value, target)});
    }
    for (const ir::Value operand : product.operands) StoreUnlessCheap(operand);
    Either(
        options_.blas == format::BlasUse::kNone ? 0
                                                : SuitsBlas(graph_, product),
        [&] {
          CallBlas(writer_, product, value, target,
                   options_.blas == format::BlasUse::kTf32);
        },
        [&] {
          RunOneOf(
              ProductKernels(graph_, product, value, target, options_.tiles));
        });
  }

  void LibraryCall(const ir::Node& node, int target) override {
    if (node.op != ir::Op::kAttention) {
      throw InternalError("CUDA's only library call is attention");
    }
    for (const ir::Value operand : node.operands) StoreUnlessCheap(operand);
    Run(AttentionKernel(graph_, node, target));
  }

  void Require(int flag, const std::string& message) override {
    if (loop_) throw lower::RowsAreNeededTogether();
    const Kernel kernel = AssertionKernel(message);
    writer_.Append({lower::Check{
        flag, message, writer_.kernels().Add(kernel.identity, kernel.code)}});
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
    return LaunchOf(loop_->Finish(steps));
  }

  void StopFusing() override { loop_.reset(); }

 private:
  void StoreUnlessCheap(ir::Value value) {
    if (!IsCheapToRead(graph_, value)) writer_.Materialize(value);
  }

  lower::Launch LaunchOf(const Kernel& kernel) {
    return {writer_.kernels().Add(kernel.identity, kernel.code),
            kernel.arguments};
  }

  void Run(const Kernel& kernel) {
    if (loop_) throw lower::RowsAreNeededTogether();
    writer_.Append({LaunchOf(kernel)});
  }

  void RunOneOf(std::span<const Choice> choices) {
    Either(
        choices[0].condition, [&] { Run(choices[0].kernel); },
        [&] { RunOneOf(choices.subspan(1)); });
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
  const Target& card_;
  const ProductOptions& options_;
  std::optional<PersistentLoop> loop_;
};

}  // namespace

std::unique_ptr<lower::Emitter> NewEmitter(lower::Writer& writer,
                                           const Target& card,
                                           const ProductOptions& options) {
  return std::make_unique<CudaEmitter>(writer, card, options);
}

}  // namespace ingot::cuda
