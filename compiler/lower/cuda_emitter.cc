#include <functional>
#include <optional>
#include <span>
#include <utility>

#include "compiler/cuda/assertion.h"
#include "compiler/cuda/attention.h"
#include "compiler/cuda/lines.h"
#include "compiler/cuda/maps.h"
#include "compiler/cuda/products.h"
#include "compiler/lower/blas_calls.h"
#include "compiler/lower/emitter.h"
#include "compiler/lower/persistent_loop.h"
#include "compiler/lower/writer.h"

namespace ingot::lower {
namespace {

class CudaEmitter final : public Emitter {
 public:
  CudaEmitter(Writer& writer, const CudaOptions& options)
      : writer_(writer), graph_(writer.graph()), options_(options) {}

  void Map(ir::Value value, const codegen::View& target) override {
    if (loop_) return writer_.Append({loop_->Map(value, target)});
    Run(cuda::MapKernel(graph_, value, target));
  }

  void CopyBytes(const Copy& copy) override {
    if (copy.target == copy.source || copy.bytes == 0) return;
    Run(cuda::CopyKernel(copy.target, copy.source, copy.bytes));
  }

  void Lines(const ir::Node& node, int target) override {
    Run(cuda::LinesKernel(graph_, node, target));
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
          RunOneOf(cuda::ProductKernels(graph_, product, value, target,
                                        options_.tiles));
        });
  }

  void Attention(const ir::Node& attention, int target) override {
    for (const ir::Value operand : attention.operands)
      StoreUnlessCheap(operand);
    Run(cuda::AttentionKernel(graph_, attention, target));
  }

  void Require(int flag, const std::string& message) override {
    if (loop_) throw RowsAreNeededTogether();
    const cuda::Kernel kernel = cuda::AssertionKernel(message);
    writer_.Append({Check{
        flag, message, writer_.kernels().Add(kernel.identity, kernel.code)}});
  }

  bool StartFusing(const ir::Node& loop) override {
    loop_.emplace(graph_, loop);
    return true;
  }

  ir::Size MakePrivate(int buffer, const ir::Type& type,
                       const ir::Size& bytes) override {
    return loop_->TryOnChip(buffer, type) ? 0 : bytes;
  }

  Launch Fuse(const Steps& steps, const ir::Size& /*trips*/) override {
    return LaunchOf(loop_->Finish(steps));
  }

  void StopFusing() override { loop_.reset(); }

 private:
  void StoreUnlessCheap(ir::Value value) {
    if (!cuda::IsCheapToRead(graph_, value)) writer_.Materialize(value);
  }

  Launch LaunchOf(const cuda::Kernel& kernel) {
    return {writer_.kernels().Add(kernel.identity, kernel.code),
            kernel.arguments};
  }

  void Run(const cuda::Kernel& kernel) {
    if (loop_) throw RowsAreNeededTogether();
    writer_.Append({LaunchOf(kernel)});
  }

  void RunOneOf(std::span<const cuda::Choice> choices) {
    Either(
        choices[0].condition, [&] { Run(choices[0].kernel); },
        [&] { RunOneOf(choices.subspan(1)); });
  }

  void Either(const ir::Size& condition, const std::function<void()>& taken,
              const std::function<void()>& otherwise) {
    if (condition.is_constant()) return condition != 0 ? taken() : otherwise();
    Branch branch{.condition = condition};
    branch.taken = writer_.Block(taken);
    branch.otherwise = writer_.Block(otherwise);
    writer_.Append({std::move(branch)});
  }

  Writer& writer_;
  const codegen::Graph& graph_;
  const CudaOptions& options_;
  std::optional<PersistentLoop> loop_;
};

}  // namespace

std::unique_ptr<Emitter> NewCudaEmitter(Writer& writer,
                                        const CudaOptions& options) {
  return std::make_unique<CudaEmitter>(writer, options);
}

}  // namespace ingot::lower
