#include "compiler/cpu/fused_loop.h"

#include "compiler/base/error.h"
#include "compiler/base/text.h"
#include "compiler/codegen/loop_nests.h"
#include "compiler/codegen/loop_tree.h"
#include "compiler/cpu/sources.h"
#include "compiler/ir/substitution.h"

namespace ingot::cpu {
namespace {

using codegen::Argument;
using codegen::Scope;

// Bounds the time that the kernel takes to compile.
constexpr int kMostLaunches = 256;
constexpr int kFirstStepArgument = 3;

// Writes the function that calls the parts in order.
class StepsWriter {
 public:
  explicit StepsWriter(const std::map<int, ir::Size>& private_strides)
      : private_strides_(private_strides) {}

  codegen::KernelBody Run(const lower::Steps& steps) {
    Write(steps, tree_.root());
    return tree_.Finish(kFirstStepArgument);
  }

 private:
  void Write(const lower::Steps& steps, Scope* scope) {
    for (const lower::Step& step : steps) {
      std::visit([&](const auto& action) { Write(action, scope); },
                 step.action);
    }
    scope->vectorize = false;
    if (scope != tree_.root()) tree_.Close(scope);
  }

  void Write(const lower::Loop& loop, Scope* scope) {
    Scope* body = tree_.Open(scope, bind_(loop.count));
    bind_.Bind(loop.index, body->variable);
    tree_.AddIf(
        body,
        Cat("must_stop(context, rows, ", tree_.Spell(body->variable).text, ")"),
        codegen::Return{});
    tree_.Add(body, codegen::Assignment{
                        "rows.is_odd_step",
                        {Cat(tree_.Spell(body->variable).text, " % 2")}});
    Write(loop.body, body);
  }

  void Write(const lower::Branch& branch, Scope* scope) {
    const std::string condition = Spell(branch.condition);
    Write(branch.taken,
          tree_.OpenBlock(scope, codegen::If{Cat("(", condition, ") != 0")}));
    Write(branch.otherwise,
          tree_.OpenBlock(scope, codegen::If{Cat("(", condition, ") == 0")}));
  }

  void Write(const lower::Launch& launch, Scope* scope) {
    std::vector<std::string> arguments;
    arguments.reserve(launch.arguments.size());
    for (const Argument& argument : launch.arguments) {
      arguments.push_back(
          std::visit([this](const auto& a) { return Spell(a); }, argument));
    }
    const std::string name = tree_.NewName('a');
    tree_.Add(scope, codegen::Definition{
                         "i64", name + "[]", {Cat("{", Join(arguments), "}")}});
    tree_.Add(scope, codegen::Call{Cat("part_", launch.kernel, "::run"),
                                   {name, "context", "rows"}});
  }

  template <typename Action>
  void Write(const Action& /*action*/, Scope* /*scope*/) {
    throw InternalError("a fused loop holds a step that needs the host");
  }

  std::string Spell(const ir::Size& size) {
    return tree_.Spell(bind_(size)).text;
  }
  std::string Spell(const codegen::Address& address) {
    const std::string first =
        "(i64)&" +
        tree_.Element(address.buffer, DType::kU8, bind_(address.bytes)).text;
    const auto stride = private_strides_.find(address.buffer);
    return stride == private_strides_.end()
               ? first
               : Cat(first, " + rows.share * (", Spell(stride->second), ")");
  }
  std::string Spell(const codegen::KernelAddress& address) {
    std::string& name = kernels_[address.kernel];
    if (name.empty()) name = tree_.Pass(address, "i64", 'k');
    return name;
  }

  const std::map<int, ir::Size>& private_strides_;
  codegen::LoopTree tree_;
  ir::Substitution bind_;
  std::map<int, std::string> kernels_;
};

}  // namespace

int FusedLoop::AddPart(const std::string& name, const std::string& source) {
  if (++launches_ > kMostLaunches) throw lower::RowsAreNeededTogether();
  return parts_.Add({name, source});
}

lower::Launch FusedLoop::Map(const codegen::Graph& graph, ir::Value value,
                             const codegen::View& target) {
  const auto axis = axes_.axis.find(value);
  if (axis == axes_.axis.end()) throw lower::RowsAreNeededTogether();
  codegen::KernelBody body =
      codegen::WriteMapByRows(graph, value, target, axis->second);
  const std::string source = Cat(
      "static void run(const i64* args, const Context* context, Rows rows) {\n",
      "  if (args[", body.arguments.size(), "] == 0) return;\n",
      "  const i64 begin = rows.begin, end = rows.end;\n", body.text, "}\n");
  body.arguments.emplace_back(ir::Min(body.count, 1));
  return {AddPart(body.name, source), std::move(body.arguments)};
}

lower::Launch FusedLoop::Product(const ir::Size& weights,
                                 std::vector<Argument> arguments,
                                 const codegen::KernelBody& epilogue) {
  weights_ = weights_ + ir::UpperBound(weights);
  const std::string source =
      Cat("INLINE void epilogue(const i64* args, const Context* context, Tile "
          "tile) {\n",
          epilogue.text, "}\nconstexpr auto run = step_product<epilogue>;\n");
  return {AddPart(epilogue.name, source), std::move(arguments)};
}

ir::Size FusedLoop::MakePrivate(int buffer, const ir::Size& bytes) {
  constexpr int64_t kPage = 4096;
  private_strides_[buffer] = (ir::CeilDiv(bytes, kPage) + 1) * kPage;
  return private_strides_[buffer] *
         ir::Min(ir::ThreadCount(), ir::Max(ir::UpperBound(axes_.rows), 1));
}

lower::Launch FusedLoop::Finish(const lower::Steps& steps,
                                const ir::Size& trips,
                                lower::KernelTable& kernels) const {
  const codegen::KernelBody body = StepsWriter(private_strides_).Run(steps);
  std::string parts;
  for (size_t i = 0; i < parts_.kernels().size(); ++i) {
    const codegen::KernelSource& part = parts_.kernels()[i];
    parts += Cat("\nnamespace part_", i, " {  // ", part.name, "\n",
                 part.source, "}\n");
  }
  std::vector<Argument> arguments = {axes_.rows, trips, weights_};
  arguments.insert(arguments.end(), body.arguments.begin(),
                   body.arguments.end());
  return {kernels.Add({"loop", FusedLoopSource(parts, body)}),
          std::move(arguments)};
}

}  // namespace ingot::cpu
