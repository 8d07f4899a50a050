#include "compiler/codegen/loop_tree.h"

#include <utility>

#include "compiler/base/text.h"
#include "compiler/codegen/indexing.h"
#include "compiler/codegen/scalar_ops.h"

namespace ingot::codegen {
namespace {

using ir::AtomKind;
using ir::Size;

constexpr int64_t kShortestVectorLoop = 4;

Hint VectorHint(const Scope& loop) {
  if (loop.is_long_sum) return Hint::kVectorize32Lanes;
  if (loop.is_short) return Hint::kVectorizeShort;
  if (loop.has_whole_vectors) return Hint::kVectorizeWhole;
  return loop.ragged ? Hint::kVectorizeRagged : Hint::kVectorize;
}

}  // namespace

Size LoopTree::NewVariable(Scope* scope, const Size& extent) {
  const int id = kFirstLocalId + static_cast<int>(variables_.size());
  variables_[id] = {NewName('i'), scope};
  return Size::Index(id, extent);
}

Scope* LoopTree::Open(Scope* parent, const Size& extent) {
  Scope* loop = Open(parent, extent, "0", Spell(extent).text);
  loop->trips = parent->trips * extent;
  loop->ragged = ir::Mod(extent, format::kPanelWidth) != 0;
  loop->is_short =
      extent.is_constant() && extent.constant() >= 8 && extent.constant() < 64;
  loop->vectorize =
      !extent.is_constant() || extent.constant() >= kShortestVectorLoop;
  return loop;
}

Scope* LoopTree::Open(Scope* parent, const Size& extent,
                      const std::string& from, const std::string& to) {
  Scope* loop = &scopes_.emplace_back(Scope{
      .parent = parent, .depth = parent->depth + 1, .trips = parent->trips});
  loop->variable = NewVariable(loop, extent);
  loop->header = For{index_type_, Spell(loop->variable).text, from, to};
  parent->vectorize = false;
  return loop;
}

Scope* LoopTree::OpenBlock(Scope* parent, Header header) {
  parent->vectorize = false;
  return &scopes_.emplace_back(Scope{.parent = parent,
                                     .depth = parent->depth + 1,
                                     .header = std::move(header),
                                     .trips = parent->trips,
                                     .vectorize = false});
}

void LoopTree::Close(Scope* loop) {
  if (loop->vectorize) loop->loop().hint = VectorHint(*loop);
  loop->parent->statements.push_back(
      {Block{loop->header, std::move(loop->statements)}});
}

void LoopTree::Add(Scope* scope, Action action) {
  AddIf(scope, "", std::move(action));
}

void LoopTree::AddIf(Scope* scope, std::string guard, Action action) {
  if (scope != root()) {
    work_ = work_ + scope->trips * static_cast<int64_t>(CostOf(action));
  }
  scope->statements.push_back({std::move(action), std::move(guard)});
}

Scalar LoopTree::Define(Scope* scope, const std::string& type,
                        Expression value) {
  const std::string name = NewName('v');
  Add(scope, Definition{type, name, std::move(value)});
  return {name, scope};
}

std::string LoopTree::NewName(char prefix) {
  std::string name = Cat(prefix, name_counts_[prefix]++);
  for (int i = 0; i < kDTypeCount; ++i) {
    if (name == DTypeName(static_cast<DType>(i))) return NewName(prefix);
  }
  return name;
}

Size LoopTree::DefineIndex(const Scalar& integer, const Size& extent) {
  const Size index = NewVariable(integer.scope, extent);
  Add(integer.scope, Definition{index_type_,
                                Spell(index).text,
                                {Cat("clamp_index(", integer.text, ", ",
                                     Spell(extent).text, ")")}});
  return index;
}

std::string LoopTree::Pass(const Argument& argument, const std::string& type,
                           char prefix) {
  arguments_.push_back(argument);
  parameters_.push_back(
      {type, NewName(prefix), std::holds_alternative<Address>(argument)});
  return parameters_.back().name;
}

std::string LoopTree::SpellAtom(const ir::AtomPtr& atom, Scope*& scope) {
  const Size whole(atom);
  if (!HasLocalVariable(whole)) {
    std::string& name = sizes_[whole];
    if (name.empty()) name = Pass(whole, index_type_, 'n');
    return name;
  }
  if (atom->is_variable()) {
    const Variable& variable = variables_.at(atom->id);
    scope = Deeper(scope, variable.scope);
    return variable.name;
  }
  std::string name = Cat("index_", ir::AtomName(atom->kind));
  ir::Contains(whole, [&](const ir::Atom& inner) {
    if (inner.is_variable()) divided_.insert(inner.id);
    return false;
  });
  if (atom->kind == AtomKind::kFloorDiv || atom->kind == AtomKind::kMod) {
    if (ir::ProvablyAtMost(0, atom->left) &&
        ir::ProvablyAtMost(0, atom->right)) {
      name += "_natural";
    }
  }
  const std::string left = SpellSum(atom->left, scope);
  return Cat(name, "(", left, ", ", SpellSum(atom->right, scope), ")");
}

std::string LoopTree::SpellSum(const Size& size, Scope*& scope) {
  std::vector<std::string> terms;
  for (const ir::Term& term : size.terms()) {
    std::vector<std::string> factors;
    for (const ir::AtomPtr& atom : term.factors) {
      factors.push_back(SpellAtom(atom, scope));
    }
    if (term.coefficient != 1) factors.push_back(Cat(term.coefficient));
    terms.push_back(Join(factors, " * "));
  }
  if (size.constant() != 0 || terms.empty()) {
    terms.push_back(Cat(size.constant()));
  }
  return Join(terms, " + ");
}

Scalar LoopTree::Spell(const Size& size) {
  Scope* scope = root();
  std::string text = SpellSum(size, scope);
  return {std::move(text), scope};
}

Scalar LoopTree::Element(int buffer, DType dtype, const Size& offset) {
  std::vector<ir::Term> varying_terms;
  for (const ir::Term& term : offset.terms()) {
    if (HasLocalVariable(Size(0, {term}))) varying_terms.push_back(term);
  }
  const Size varying(0, std::move(varying_terms));
  const Address address{buffer, (offset - varying) * DTypeBytes(dtype)};
  std::string& pointer = pointers_[address];
  if (pointer.empty()) pointer = Pass(address, MemoryType(dtype), 'p');
  const Scalar index = Spell(varying);
  return {Cat(pointer, "[", index.text, "]"), index.scope};
}

bool LoopTree::Divides(const Scope* loop) const {
  return divided_.contains(loop->variable.AsAtom()->id);
}

std::string LoopTree::PrintStatements() { return Print(root()->statements); }

KernelBody LoopTree::Finish(int first_argument) {
  std::string text;
  for (const Parameter& parameter : parameters_) {
    text += Cat("  ", parameter.FullType(), " const ", parameter.name, " = (",
                parameter.FullType(), ")args[", first_argument++, "];\n");
  }
  return {
      .text = text + PrintStatements(), .arguments = arguments_, .work = work_};
}

}  // namespace ingot::codegen
