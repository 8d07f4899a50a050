#include <algorithm>
#include <array>
#include <utility>

#include "compiler/autodiff/copier.h"
#include "compiler/autodiff/reverse.h"

namespace ingot::autodiff {
namespace {

using ir::Node;
using ir::Region;
using ir::Size;
using ir::Value;
using Kind = Term::Kind;

// Writes the backward `if`. Its results are the factors of the terms that the
// sides add to outer values; the other side gives zeros for each.
class BranchReverser {
 public:
  BranchReverser(Node& branch, Gradients& outer)
      : outer_(outer), function_(outer.function()), backward_(branch) {
    for (const Value result : branch.results) {
      const std::optional<Array> seed = outer.Take(result);
      seeds_.push_back(seed ? seed->value() : kNoValue);
    }
    backward_.results.clear();
    // Activity is known for the original values, so those go backward.
    for (Region& side : branch.regions) side = Copier(function_).Copy(side, {});
  }

  void Run() {
    for (const int side : {0, 1}) Reverse(side);
    for (const int side : {0, 1}) {
      Region& region = backward_.regions[side];
      ir::Builder builder(function_, region.nodes);
      region.results = given_[side];
      for (size_t i = 0; i < region.results.size(); ++i) {
        if (region.results[i] != kNoValue) continue;
        region.results[i] =
            builder.Fill(builder.TypeOf(backward_.results[i]), "0");
      }
    }
    outer_.nodes().push_back(std::move(backward_));
    for (const auto& [target, term] : terms_) outer_.Add(target, term);
  }

 private:
  void Reverse(int side) {
    Region& region = backward_.regions[side];
    std::vector<Node> nodes;
    Gradients sums(function_, outer_.active(), region, nodes);
    for (size_t i = 0; i < seeds_.size(); ++i) {
      if (seeds_[i] != kNoValue) sums.Add(region.results[i], sums[seeds_[i]]);
    }
    ReverseRegion(region, sums);
    for (auto& [target, terms] : sums.TakeRest()) {
      const ir::Type type = function_.types[target];
      std::erase_if(terms, [&](const Term& term) {
        return TryPassingOut(side, target, type, term);
      });
      if (terms.empty()) continue;
      const Value sum = sums.Sum(type, terms).value();
      terms_.emplace_back(target, Term{.value = PassOut(side, sum)});
    }
    std::ranges::move(nodes, std::back_inserter(region.nodes));
  }

  // The term must also be valid when its side is not taken.
  bool TryPassingOut(int side, Value target, const ir::Type& type, Term term) {
    if (term.kind == Kind::kWhole) return false;
    const ir::Shape shape = function_.types[term.value].shape;
    if (std::ranges::any_of(shape, [](const Size& size) {
          return ir::RangeOf(size).low < 0;
        })) {
      return false;
    }
    const Size& length = type.shape[term.axis];
    if (term.kind == Kind::kScatter && ir::RangeOf(length).low < 1)
      return false;
    if (term.kind == Kind::kSlice) {
      const Size& count = shape[term.axis];
      if (term.step != 1 || !ir::ProvablyAtMost(count, length)) return false;
      term.start = ir::Max(ir::Min(term.start, length - count), 0);
    }
    term.value = PassOut(side, term.value);
    if (term.other != kNoValue) term.other = PassOut(side, term.other);
    terms_.emplace_back(target, std::move(term));
    return true;
  }

  Value PassOut(int side, Value value) {
    given_[side].push_back(value);
    given_[1 - side].push_back(kNoValue);
    return backward_.results.emplace_back(
        function_.NewValue(function_.types[value]));
  }

  Gradients& outer_;
  ir::Function& function_;
  Node backward_;
  std::vector<Value> seeds_;
  std::array<std::vector<Value>, 2> given_;
  std::vector<std::pair<Value, Term>> terms_;
};

}  // namespace

void ReverseBranch(Node& branch, Gradients& sums) {
  BranchReverser(branch, sums).Run();
}

}  // namespace ingot::autodiff
