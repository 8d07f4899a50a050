// Generates the C++ header of a linked program. See docs/cpp-api.md.

#ifndef COMPILER_HEADER_HEADER_H_
#define COMPILER_HEADER_HEADER_H_

#include <string>

#include "runtime/format/description.h"

namespace ingot::header {

struct HeaderOptions {
  std::string name_space;  // "a::b", or empty.
  std::string class_name;
  std::string symbol;        // As given to Pack: a C identifier.
  std::string include_path;  // How users include the header.
};

// Any names are safe: those that C++ cannot take are altered.
std::string GenerateHeader(const format::Description& description,
                           const HeaderOptions& options);

}  // namespace ingot::header

#endif  // COMPILER_HEADER_HEADER_H_
