#include "compiler/cpu/emitter.h"

#include <optional>
#include <utility>

#include "compiler/codegen/loop_nests.h"
#include "compiler/cpu/fused_loop.h"
#include "compiler/cpu/library_calls.h"
#include "compiler/cpu/sources.h"
#include "compiler/cpu/transposed_copy.h"
#include "compiler/lower/writer.h"

namespace ingot::cpu {
namespace {

constexpr codegen::NestOptions kOptions{.first_argument = kFirstBodyArgument};

class CpuEmitter final : public lower::Emitter {
 public:
  explicit CpuEmitter(lower::Writer& writer) : writer_(writer) {}

  void Map(ir::Value value, const codegen::View& target) override {
    if (loop_)
      return writer_.Append({loop_->Map(writer_.graph(), value, target)});
    if (TryTransposing(writer_, value, target)) return;
    Run(codegen::WriteMap(writer_.graph(), value, target, kOptions));
  }

  void CopyBytes(const lower::Copy& copy) override { writer_.Append({copy}); }

  void Lines(const ir::Node& node, int target) override {
    Run(codegen::WriteVectorLines(writer_.graph(), node, target, kOptions));
  }

  void Multiply(std::span<const lower::Product> products) override {
    for (const auto& [node, value, target] : products) {
      if (loop_) {
        CallInFusedLoop(writer_, *loop_, *node, value, target);
      } else {
        CallProduct(writer_, *node, value, target);
      }
    }
  }

  void LibraryCall(const ir::Node& node, int target) override {
    if (node.op == ir::Op::kAttention)
      return CallAttention(writer_, node, target);
    if (node.op == ir::Op::kFft) return CallFft(writer_, node, target);
    if (node.op == ir::Op::kFftTables)
      return CallFftTables(writer_, node, target);
    CallWinogradPanels(writer_, node, target);
  }

  void Require(int flags, const std::vector<std::string>& messages) override {
    writer_.Append({lower::Check{flags, messages}});
  }

  bool StartFusing(const ir::Node& loop) override {
    auto axes = schedule::FindRowAxes(writer_.graph().function, loop);
    if (axes) loop_.emplace(*std::move(axes));
    return loop_.has_value();
  }

  ir::Size MakePrivate(int buffer, const ir::Type& /*type*/,
                       const ir::Size& bytes) override {
    return loop_->MakePrivate(buffer, bytes);
  }

  lower::Launch Fuse(const lower::Steps& steps,
                     const ir::Size& trips) override {
    return loop_->Finish(steps, trips, writer_.kernels());
  }

  void StopFusing() override { loop_.reset(); }

 private:
  void Run(const codegen::KernelBody& body) {
    std::vector<codegen::Argument> arguments = {body.count, body.work};
    arguments.insert(arguments.end(), body.arguments.begin(),
                     body.arguments.end());
    writer_.Append(
        {lower::Launch{writer_.kernels().Add({body.name, KernelSource(body)}),
                       std::move(arguments)}});
  }

  lower::Writer& writer_;
  std::optional<FusedLoop> loop_;
};

}  // namespace

std::unique_ptr<lower::Emitter> NewEmitter(lower::Writer& writer) {
  return std::make_unique<CpuEmitter>(writer);
}

}  // namespace ingot::cpu
