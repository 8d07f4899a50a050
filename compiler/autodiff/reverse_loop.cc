// The backward pass of a loop is a loop over the same iterations, last first.
//
// The forward loop writes what is saved into *stacks*, which have a first axis
// for the iteration. The backward loop stacks the factors of what it adds to
// outer values, so a weight's gradient is one large product after the loop.
// That also keeps the rows of a batch independent inside it.

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "compiler/autodiff/copier.h"
#include "compiler/autodiff/reverse.h"
#include "compiler/autodiff/saving.h"
#include "compiler/autodiff/view_bases.h"

namespace ingot::autodiff {
namespace {

using ir::Builder;
using ir::Node;
using ir::Op;
using ir::Region;
using ir::Size;
using ir::Value;
using Kind = Term::Kind;

// Makes the loop carry one more value, and returns the loop's new result.
Value Carry(ir::Function& function, Node& loop, Value first, Value parameter,
            Value next) {
  loop.operands.push_back(first);
  loop.regions[0].parameters.push_back(parameter);
  loop.regions[0].results.push_back(next);
  return loop.results.emplace_back(function.NewValue(function.types[first]));
}

class LoopReverser {
 public:
  LoopReverser(Node& loop, Gradients& outer)
      : loop_(loop),
        body_(loop.regions[0]),
        index_(body_.index.value_or(0)),
        count_(ir::Max(loop.sizes[0], 0)),
        outer_(outer),
        function_(outer.function()),
        sums_(function_, outer.active(), body_, iteration_.nodes) {}

  void Run(Builder& before) {
    for (size_t slot = 0; slot < loop_.results.size(); ++slot) Seed(slot);
    ReverseRegion(body_, sums_);
    for (Carried& carried : carries_) {
      carried.next = sums_.TakeOrZeros(carried.next).value();
    }
    std::map<Value, Terms> rest = sums_.TakeRest();
    for (auto& [target, terms] : rest) DeferFactored(target, terms);
    for (auto& [target, terms] : rest) DeferOrAccumulate(target, terms);

    for (const Carried& carried : carries_)
      iteration_.results.push_back(carried.next);
    const std::map<Value, ViewOfBase> views =
        FindViews(function_, iteration_, index_, stacked_);
    stacked_.clear();
    for (const auto& [factor, view] : views) stacked_.insert(view.base);
    iteration_.results.insert(iteration_.results.end(), stacked_.begin(),
                              stacked_.end());
    const std::vector<Value> saved =
        ChooseSaved(function_, body_, {}, iteration_);
    for (const Value value : saved) {
      stacks_[value] = Stack(loop_, before, value, index_);
    }
    Node backward = BackwardLoop(saved);
    const std::vector<Value> results = backward.results;
    outer_.nodes().push_back(std::move(backward));
    for (size_t i = 0; i < carries_.size(); ++i) {
      outer_.Add(carries_[i].target, outer_[results[i]]);
    }
    for (const auto& [factor, view] : views) {
      if (!stacks_.contains(factor))
        stacks_[factor] = ViewOfStack(factor, view);
    }
    for (const auto& [target, term] : deferred_) {
      outer_.Add(target, OverAllIterations(term));
    }
  }

 private:
  // A gradient that the backward loop carries, and in the end adds to `target`.
  struct Carried {
    Value target;
    Value first;
    Value parameter;
    Value next;
  };

  Size At(const Size& size, const Size& iteration) const {
    ir::Substitution bind;
    bind.Bind(index_, iteration);
    return bind(size);
  }

  // How far a slice moves in each iteration, if that is a constant; else 0.
  Size StrideOf(const Size& start) const {
    const Size stride = At(start, 1) - At(start, 0);
    const bool is_linear =
        stride.is_constant() && start == At(start, 0) + stride * index_;
    return is_linear ? stride : 0;
  }

  // The `update` by which each iteration writes its own place in a buffer that
  // the loop does not read, if the slot is such a buffer.
  const Node* FindFilling(size_t slot) const {
    const auto update = std::ranges::find(
        body_.nodes, std::vector{body_.results[slot]}, &Node::results);
    if (update == body_.nodes.end() || update->op != Op::kUpdate ||
        update->operands[0] != body_.parameters[slot] ||
        StrideOf(update->sizes[1]) == 0 ||
        function_.types[update->operands[1]].shape[update->Literal(0)] != 1) {
      return nullptr;
    }
    int uses = 0;
    ir::ForEachUse(loop_, [&](Value value) {
      if (value == body_.parameters[slot] || value == update->result()) ++uses;
    });
    return uses == 2 ? &*update : nullptr;
  }

  void Seed(size_t slot) {
    const Activity& active = outer_.active();
    const Value parameter = body_.parameters[slot];
    if (!active(parameter) && !active(loop_.results[slot])) return;
    const Value last = outer_.TakeOrZeros(loop_.results[slot]).value();
    const Node* filling = FindFilling(slot);
    if (filling != nullptr && !active(loop_.operands[slot])) {
      sums_.Add(filling->operands[1],
                sums_[last].Slice(filling->Literal(0), filling->sizes[1], 1));
      return;
    }
    const Value gradient = function_.NewValue(function_.types[parameter]);
    sums_.Add(body_.results[slot], sums_[gradient]);
    carries_.push_back({loop_.operands[slot], last, gradient, parameter});
  }

  void Defer(Value target, const Term& term) {
    stacked_.insert(term.value);
    if (term.other != kNoValue) stacked_.insert(term.other);
    deferred_.emplace_back(target, term);
  }

  void DeferFactored(Value target, Terms& terms) {
    std::erase_if(terms, [&](const Term& term) {
      const ir::Shape& shape = function_.types[term.value].shape;
      const bool steps_along = term.kind == Kind::kSlice &&
                               shape[term.axis] == 1 &&
                               StrideOf(term.start) != 0;
      if (DependsOn(shape, index_) ||
          (term.kind != Kind::kProduct && !steps_along)) {
        return false;
      }
      Defer(target, term);
      return true;
    });
  }

  void DeferOrAccumulate(Value target, Terms& terms) {
    // A bias's gradient is the sum of a stack that its weight needs anyway.
    std::erase_if(terms, [&](const Term& term) {
      if (term.kind != Kind::kWhole || !stacked_.contains(term.value)) {
        return false;
      }
      Defer(target, term);
      return true;
    });
    if (terms.empty()) return;
    const ir::Type type = function_.types[target];
    const Value so_far = function_.NewValue(type);
    terms.insert(terms.begin(), {.value = so_far});
    const Value zeros = outer_.builder().Fill(type, "0");
    carries_.push_back({target, zeros, so_far, sums_.Sum(type, terms).value()});
  }

  // Returns the loop's new result, which holds the value of every iteration.
  Value Stack(Node& loop, Builder& before, Value value, const Size& iteration) {
    ir::Type type = function_.types[value];
    type.shape.insert(type.shape.begin(), 1);
    Builder inside(function_, loop.regions[0].nodes);
    const Array layer = Array(inside, value).Reshape(type.shape);
    type.shape[0] = count_;
    const Array stack(inside, function_.NewValue(type));
    const Value first = before.Fill(type, "0");
    return Carry(function_, loop, first, stack.value(),
                 stack.Update(0, iteration, layer).value());
  }

  Node BackwardLoop(const std::vector<Value>& saved) {
    Node backward{.op = Op::kLoop, .sizes = loop_.sizes};
    Region& body = backward.regions.emplace_back();
    const Size index = Size::Index(function_.next_symbol++, loop_.sizes[0]);
    const Size iteration = loop_.sizes[0] - 1 - index;
    body.index = index;
    Copier copier(function_);
    copier.Bind(index_, iteration);
    Builder builder(function_, body.nodes);
    for (const Value value : saved) {
      const Array layer = Array(builder, stacks_[value]).Slice(0, iteration, 1);
      copier.Replace(value, layer.Reshape(builder.TypeOf(value).shape).value());
    }
    copier.Append(iteration_.nodes, body.nodes);
    for (const Carried& carried : carries_) {
      Carry(function_, backward, carried.first, carried.parameter,
            copier[carried.next]);
    }
    for (const Value value : stacked_) {
      if (stacks_.contains(value)) continue;
      stacks_[value] =
          Stack(backward, outer_.builder(), copier[value], iteration);
    }
    return backward;
  }

  Value ViewOfStack(Value factor, const ViewOfBase& view) {
    Array stack = outer_[stacks_[view.base]];
    if (view.axis) stack = stack.Slice(1 + *view.axis, view.start, view.count);
    ir::Shape shape = function_.types[factor].shape;
    shape.insert(shape.begin(), count_);
    return stack.Reshape(shape).value();
  }

  Term OverAllIterations(Term term) {
    const ir::Type type = function_.types[term.value];
    const Array stack = outer_[stacks_[term.value]];
    if (term.kind == Kind::kProduct) {
      return {term.kind, stack.value(), stacks_[term.other]};
    }
    if (term.kind == Kind::kWhole) {
      const Array sum = stack.Widen().Reduce(Op::kSum, {0});
      return {.value = sum.Reshape(type.shape).Cast(type.dtype).value()};
    }
    ir::Shape shape = stack.shape();
    shape.erase(shape.begin() + 1 + term.axis);
    std::vector<int> axes(shape.size() - 1);
    std::iota(axes.begin(), axes.end(), 1);
    axes.insert(axes.begin() + term.axis, 0);
    term.value = stack.Reshape(shape).Permute(axes).value();
    term.step = StrideOf(term.start);
    term.start = At(term.start, 0);
    return term;
  }

  Node& loop_;
  Region& body_;
  const Size index_;
  const Size count_;
  Gradients& outer_;
  ir::Function& function_;
  // One backward iteration, written in the forward iteration's index and
  // values.
  Region iteration_;
  Gradients sums_;
  std::vector<Carried> carries_;
  std::vector<std::pair<Value, Term>> deferred_;
  std::set<Value> stacked_;  // The factors of `deferred_`.
  std::map<Value, Value> stacks_;
};

}  // namespace

void ReverseLoop(Node& loop, Gradients& sums, Builder& before) {
  LoopReverser(loop, sums).Run(before);
}

}  // namespace ingot::autodiff
