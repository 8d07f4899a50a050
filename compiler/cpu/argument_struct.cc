#include "compiler/cpu/argument_struct.h"

#include <algorithm>
#include <set>
#include <variant>

#include "compiler/base/error.h"
#include "compiler/base/text.h"

namespace ingot::cpu {
namespace {

using codegen::Argument;

// A field that takes one argument.
struct Slot {
  std::string name;
  FieldKind kind;
};

std::vector<Slot> SlotsOf(const ArgumentStruct& arguments) {
  std::vector<Slot> slots;
  for (const Field& field : arguments.fields) {
    if (field.kind == FieldKind::kStruct) {
      for (const Slot& member : SlotsOf(*field.members)) {
        slots.push_back({Cat(field.name, ".", member.name), member.kind});
      }
    } else if (field.kind != FieldKind::kRest) {
      slots.push_back({std::string(field.name), field.kind});
    }
  }
  return slots;
}

bool IsOptional(FieldKind kind) {
  return kind == FieldKind::kOptionalInput || kind == FieldKind::kBytes ||
         kind == FieldKind::kNarrow;
}

bool Accepts(FieldKind kind, const Argument& argument) {
  if (const auto* size = std::get_if<ir::Size>(&argument)) {
    return kind == FieldKind::kInteger || (IsOptional(kind) && *size == 0);
  }
  if (std::holds_alternative<codegen::KernelAddress>(argument)) {
    return kind == FieldKind::kMultiply || kind == FieldKind::kNarrow ||
           kind == FieldKind::kEpilogue;
  }
  return kind == FieldKind::kInput || kind == FieldKind::kOptionalInput ||
         kind == FieldKind::kBytes || kind == FieldKind::kOutput;
}

// The types are those of products.inc.
std::string Declare(const Field& field) {
  switch (field.kind) {
    case FieldKind::kInteger:
      return Cat("i64 ", field.name);
    case FieldKind::kInput:
    case FieldKind::kOptionalInput:
      return Cat("const f32* ", field.name);
    case FieldKind::kBytes:
      return Cat("const char* ", field.name);
    case FieldKind::kNarrow:
      return Cat("MultiplyNarrow ", field.name);
    case FieldKind::kOutput:
      return Cat("f32* ", field.name);
    case FieldKind::kMultiply:
      return Cat("Multiply ", field.name);
    case FieldKind::kEpilogue:
      return Cat("Epilogue ", field.name);
    case FieldKind::kRest:
      return Cat("i64 ", field.name, "[]");
    case FieldKind::kStruct:
      break;
  }
  return Cat(field.members->name, " ", field.name);
}

std::string Define(const ArgumentStruct& arguments,
                   std::set<const ArgumentStruct*>& defined) {
  if (!defined.insert(&arguments).second) return "";
  std::string nested;
  std::string fields;
  for (const Field& field : arguments.fields) {
    if (field.members != nullptr) nested += Define(*field.members, defined);
    fields += Cat("  ", Declare(field), ";\n");
  }
  return Cat(nested, "struct ", arguments.name, " {\n", fields,
             arguments.methods, "};\n\n");
}

}  // namespace

std::string ArgumentStruct::Definition() const {
  std::set<const ArgumentStruct*> defined;
  return Define(*this, defined);
}

std::vector<Argument> ArgumentStruct::Bind(
    const NamedArguments& values, const std::vector<Argument>& rest) const {
  std::vector<Argument> arguments;
  for (const Slot& slot : SlotsOf(*this)) {
    const auto value = std::ranges::find(values, slot.name,
                                         &NamedArguments::value_type::first);
    if (value == values.end()) {
      throw InternalError(Cat(name, ".", slot.name, " has no argument"));
    }
    if (!Accepts(slot.kind, value->second)) {
      throw InternalError(
          Cat(name, ".", slot.name, " has the wrong kind of argument"));
    }
    arguments.push_back(value->second);
  }
  const FieldKind last = fields.back().kind;
  const bool takes_rest =
      last == FieldKind::kEpilogue || last == FieldKind::kRest;
  if (values.size() != arguments.size() || (!rest.empty() && !takes_rest)) {
    throw InternalError(Cat(name, " has too many arguments"));
  }
  arguments.insert(arguments.end(), rest.begin(), rest.end());
  return arguments;
}

size_t ArgumentStruct::PositionOf(std::string_view field) const {
  const std::vector<Slot> slots = SlotsOf(*this);
  const auto slot = std::ranges::find(slots, field, &Slot::name);
  if (slot == slots.end()) throw InternalError(Cat(name, " has no ", field));
  return slot - slots.begin();
}

}  // namespace ingot::cpu
