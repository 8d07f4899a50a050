// The text by which a plan names a call of LibTorch. See docs/file-format.md.

#ifndef INGOT_RUNTIME_FORMAT_OPERATOR_TEXT_H_
#define INGOT_RUNTIME_FORMAT_OPERATOR_TEXT_H_

#include <set>
#include <string>
#include <string_view>

#include "runtime/format/description.h"

namespace ingot::format {

// The text's first string, such as "aten::sort.stable".
inline std::string OperatorName(std::string_view text) {
  text.remove_prefix(text.find('"') + 1);
  return std::string(text.substr(0, text.find('"')));
}

inline std::set<std::string> CalledOperators(const Description& description) {
  std::set<std::string> names;
  for (const Entry& entry : description.entries) {
    for (const Variant& variant : entry.variants) {
      for (const Instruction& instruction : variant.cpu.instructions) {
        if (instruction.opcode != Opcode::kCallOperator) continue;
        names.insert(OperatorName(variant.cpu.messages[instruction.a]));
      }
    }
  }
  return names;
}

}  // namespace ingot::format

#endif  // INGOT_RUNTIME_FORMAT_OPERATOR_TEXT_H_
