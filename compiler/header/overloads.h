// Works out the C++ signatures of an entry.

#ifndef COMPILER_HEADER_OVERLOADS_H_
#define COMPILER_HEADER_OVERLOADS_H_

#include <string>
#include <vector>

#include "runtime/format/description.h"

namespace ingot::header {

struct Parameter {
  std::string name;     // The user's, not yet an identifier.
  std::string element;  // A C++ type.
  bool scalar = false;  // Passed by value.
  bool written = false;

  std::string Type() const;
};

struct Output {
  std::string name;  // The user's, not yet an identifier.
  std::string element;
  bool is_weights_gradient = false;  // Of the weight of that name.
  bool is_saved = false;             // For the backward pass.

  bool operator==(const Output&) const = default;
};

// The variants that take the same arguments, of the same C++ types.
struct Overload {
  bool HasTypesOf(const Overload& other) const;

  std::vector<size_t> variants;
  std::vector<Parameter> parameters;
  std::vector<Output> outputs;  // Those of the first variant.
  bool outputs_agree = true;
};

std::vector<Overload> Overloads(const format::Entry& entry);

// Whether two variants have the same names, containers and fixed values.
bool TakeSameArguments(const format::Variant& a, const format::Variant& b);

// The results that a caller receives, without the written inputs.
std::vector<Output> Outputs(const format::Variant& variant);

// The names of the states that training learns, such as batch statistics.
std::vector<std::string> Statistics(const format::Description& description);

}  // namespace ingot::header

#endif  // COMPILER_HEADER_OVERLOADS_H_
