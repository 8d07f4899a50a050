#include "compiler/lower/writer.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>
#include <utility>

#include "compiler/codegen/indexing.h"
#include "compiler/ir/late_symbols.h"
#include "compiler/lower/state_saves.h"

namespace ingot::lower {
namespace {

using codegen::Index;
using codegen::kNoBuffer;
using codegen::View;
using ir::Size;
using ir::Value;

std::vector<ir::Shape> SplitIntoRuns(const ir::Shape& shape,
                                     const std::vector<int>& runs) {
  std::vector<ir::Shape> parts;
  auto first = shape.begin();
  for (const int length : runs) {
    parts.emplace_back(first, first + length);
    first += length;
  }
  return parts;
}

}  // namespace

Writer::Writer(const ir::Function& function, const schedule::Schedule& schedule,
               const EmitterFactory& new_emitter, KernelTable& kernels)
    : graph_{function, schedule, std::vector(function.types.size(), kNoBuffer)},
      kernels_(kernels),
      emitter_(new_emitter(*this)) {}

int Writer::NewBuffer(const ir::Type& type, BufferKind kind, int number) {
  // One size must serve every iteration, and a branch that is never taken.
  Size bytes = DTypeBytes(type.dtype);
  for (const Size& size : type.shape) {
    // Threads are at different steps, so rows must not move between steps.
    if (is_fusing_ && ir::UpperBound(size) != size)
      throw RowsAreNeededTogether();
    bytes = bytes * ir::Max(ir::UpperBound(size), 0);
  }
  const auto buffer = static_cast<int>(procedure_.buffers.size());
  if (is_fusing_ && kind == BufferKind::kScratch)
    bytes = emitter_->MakePrivate(buffer, type, bytes);
  procedure_.buffers.push_back({kind, number, bytes, 0, StageOf({bytes})});
  return buffer;
}

int Writer::NewGrowableBuffer() {
  procedure_.buffers.push_back(
      {.kind = BufferKind::kGrowable, .stage = NewStage({})});
  return static_cast<int>(procedure_.buffers.size() - 1);
}

bool Writer::IsGrowable(int buffer) const {
  return buffer != kNoBuffer &&
         procedure_.buffers[buffer].kind == BufferKind::kGrowable;
}

int Writer::NewStage(const std::vector<Size>& symbols) {
  for (const Size& symbol : symbols)
    stages_[symbol.AsAtom()->id] = procedure_.stages;
  return procedure_.stages++;
}

// The other symbols in scope were bound earlier, and last at least as long.
int Writer::StageOf(const std::vector<Size>& sizes) const {
  int latest = 0;
  for (const Size& size : sizes) {
    ir::Contains(size, [&](const ir::Atom& atom) {
      if (atom.is_variable() && stages_.contains(atom.id))
        latest = std::max(latest, stages_.at(atom.id));
      return false;
    });
  }
  return latest;
}

void Writer::Place(Value value, int buffer) {
  placed_.emplace_back(value, std::exchange(graph_.buffer[value], buffer));
}

void Writer::Append(Step step) {
  if (step.subjects.empty() && subject_ != kNoSubject)
    step.subjects = {subject_};
  steps_->push_back(std::move(step));
}

lower::Launch* Writer::LastLaunchOf(int kernel) {
  constexpr int kMostSteps = 8;
  for (Step& step :
       *steps_ | std::views::reverse | std::views::take(kMostSteps)) {
    auto* launch = std::get_if<lower::Launch>(&step.action);
    if (launch != nullptr && launch->kernel == kernel) return launch;
  }
  return nullptr;
}

Steps Writer::Block(const std::function<void()>& fill) {
  Steps steps;
  Steps* const outer_steps = std::exchange(steps_, &steps);
  const size_t outer_count = placed_.size();
  const Value outer_subject = subject_;
  fill();
  subject_ = outer_subject;
  ForgetPlaces(outer_count);
  steps_ = outer_steps;
  return steps;
}

void Writer::ForgetPlaces(size_t kept) {
  for (; placed_.size() > kept; placed_.pop_back()) {
    graph_.buffer[placed_.back().first] = placed_.back().second;
  }
}

bool Writer::TryFusing(const ir::Node& loop,
                       const std::function<void()>& fill) {
  if (is_fusing_ || ir::BindsAtAnyDepth(loop) || !emitter_->StartFusing(loop))
    return false;
  Steps* const outer_steps = steps_;
  const size_t outer_count = placed_.size();
  is_fusing_ = true;
  bool succeeded = true;
  try {
    Steps steps = Block(fill);
    const Steps saves = TakeSaves(steps);
    lower::Launch fused = emitter_->Fuse(steps, loop.sizes[0]);
    steps_->insert(steps_->end(), saves.begin(), saves.end());
    Append({std::move(fused)});
  } catch (const RowsAreNeededTogether&) {
    ForgetPlaces(outer_count);
    steps_ = outer_steps;
    succeeded = false;
  }
  is_fusing_ = false;
  emitter_->StopFusing();
  return succeeded;
}

Value Writer::BeneathReshapes(Value value) const {
  while (graph_.buffer[value] == kNoBuffer &&
         graph_.schedule.definition[value]->op == ir::Op::kReshape) {
    value = graph_.schedule.definition[value]->operands[0];
  }
  return value;
}

int Writer::BufferOf(Value value) const {
  return graph_.buffer[BeneathReshapes(value)];
}

int Writer::Materialize(Value value) {
  if (BufferOf(value) == kNoBuffer) Place(value, WriteToNewBuffer(value));
  return BufferOf(value);
}

int Writer::WriteToNewBuffer(Value value) {
  const int buffer = NewBuffer(graph_.TypeOf(value));
  const Value outer_subject = subject_;
  if (BufferOf(value) == kNoBuffer) subject_ = value;
  Write(value, buffer);
  subject_ = outer_subject;
  return buffer;
}

void Writer::Write(Value value, int buffer) {
  if (!is_fusing_) value = BeneathReshapes(value);
  const ir::Type& type = graph_.TypeOf(value);
  if (!is_fusing_ && graph_.buffer[value] != kNoBuffer) {
    emitter_->CopyBytes({buffer, graph_.buffer[value], type.Bytes()});
  } else {
    Write(value, {buffer, 0, codegen::ContiguousStrides(type.shape)});
  }
}

void Writer::Write(Value value, const View& target) {
  const ir::Node* node = graph_.schedule.definition[value];
  if (graph_.TypeOf(value).Elements() == 0 ||
      (node != nullptr && node->op == ir::Op::kEmpty))
    return;
  emitter_->Map(value, target);
}

std::optional<View> Writer::FindView(Value value,
                                     const std::vector<int>& runs) const {
  Index index;
  int id = codegen::kFirstLocalId;
  for (const ir::Shape& run : SplitIntoRuns(graph_.TypeOf(value).shape, runs)) {
    const Index part =
        codegen::Unflatten(Size::Index(id++, ir::Product(run)), run);
    index.insert(index.end(), part.begin(), part.end());
  }
  while (graph_.buffer[value] == kNoBuffer) {
    const ir::Node& node = *graph_.schedule.definition[value];
    if (node.kind() != ir::OpKind::kMovement) return std::nullopt;
    index = codegen::SourceIndex(graph_.function, node, index);
    value = node.operands[0];
  }
  const Size offset = codegen::Offset(
      index, codegen::ContiguousStrides(graph_.TypeOf(value).shape));
  View view{graph_.buffer[value], offset, Index(runs.size(), 0)};
  for (ir::Term term : offset.terms()) {
    const auto variable =
        std::ranges::find_if(term.factors, [](const ir::AtomPtr& atom) {
          return codegen::HasLocalVariable(Size(atom));
        });
    if (variable == term.factors.end()) continue;
    if (!(*variable)->is_variable()) return std::nullopt;
    view.offset = view.offset - Size(0, {term});
    Size& stride = view.strides[(*variable)->id - codegen::kFirstLocalId];
    term.factors.erase(variable);
    stride = stride +
             (term.factors.empty() ? Size(term.coefficient) : Size(0, {term}));
    if (codegen::HasLocalVariable(stride)) return std::nullopt;
  }
  return view;
}

View Writer::Strided(Value value, const std::vector<int>& runs,
                     const std::vector<Size>& last_strides) {
  ir::Shape sizes;
  for (const ir::Shape& run : SplitIntoRuns(graph_.TypeOf(value).shape, runs)) {
    sizes.push_back(ir::Product(run));
  }
  std::optional<View> view = FindView(value, runs);
  const size_t first = runs.size() - last_strides.size();
  for (size_t i = first; view && i < runs.size(); ++i) {
    if (sizes[i] != 1 && view->strides[i] != last_strides[i - first])
      view.reset();
  }
  if (view) return *view;
  return {Materialize(value), 0, codegen::ContiguousStrides(sizes)};
}

bool Writer::Reads(std::vector<Value> values, int buffer,
                   const std::vector<Value>& computed) const {
  std::unordered_set<Value> seen(computed.begin(), computed.end());
  while (!values.empty()) {
    const Value value = values.back();
    values.pop_back();
    if (graph_.buffer[value] == buffer) return true;
    const ir::Node* node = graph_.schedule.definition[value];
    if (graph_.buffer[value] == kNoBuffer && node != nullptr &&
        seen.insert(value).second) {
      values.insert(values.end(), node->operands.begin(), node->operands.end());
    }
  }
  return false;
}

}  // namespace ingot::lower
