// The arguments of a hand-written kernel. One description gives both the struct
// that the kernel reads and the order in which a launch passes them.

#ifndef COMPILER_CPU_ARGUMENT_STRUCT_H_
#define COMPILER_CPU_ARGUMENT_STRUCT_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "compiler/codegen/kernel.h"

namespace ingot::cpu {

// Each but the last two takes one argument.
enum class FieldKind : uint8_t {
  kInteger,
  kInput,
  kOptionalInput,  // A size of 0 makes it null.
  kBytes,          // An optional input of any type.
  kOutput,
  kMultiply,  // The `multiply` kernel.
  kNarrow,    // An optional kernel for narrow panels.
  kEpilogue,  // A kernel, whose own arguments follow the struct.
  kRest,      // The arguments that follow the struct.
  kStruct,
};

struct ArgumentStruct;

struct Field {
  FieldKind kind;
  std::string_view name;
  const ArgumentStruct* members = nullptr;  // Of a kStruct.
};

inline codegen::Address AddressOf(const codegen::View& view,
                                  DType dtype = DType::kF32) {
  return {view.buffer, view.offset * DTypeBytes(dtype)};
}

// The member of a nested struct is named as in "q.data".
using NamedArguments = std::vector<std::pair<std::string, codegen::Argument>>;

struct ArgumentStruct {
  std::string_view name;
  std::vector<Field> fields;
  std::string_view methods;  // Source that follows the fields.

  // Its source, after that of the structs in it.
  std::string Definition() const;

  // A launch's arguments. Throws InternalError unless `values` has exactly one
  // of the right kind for each field, and the last field can take any `rest`.
  std::vector<codegen::Argument> Bind(
      const NamedArguments& values,
      const std::vector<codegen::Argument>& rest = {}) const;

  // Among a launch's arguments.
  size_t PositionOf(std::string_view field) const;
};

}  // namespace ingot::cpu

#endif  // COMPILER_CPU_ARGUMENT_STRUCT_H_
