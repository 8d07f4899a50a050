// How a program built with the LibTorch fallback reaches LibTorch, which this
// library does not link. The layouts are C's, for bindings in other languages.

#ifndef INGOT_RUNTIME_OPERATOR_LIBRARY_H_
#define INGOT_RUNTIME_OPERATOR_LIBRARY_H_

#include <cstdint>

namespace ingot::internal {

// A row-major tensor in host memory.
struct Operand {
  void* data;
  int64_t dtype;  // A DType.
  int64_t rank;
  const int64_t* shape;
};

struct OperatorCall {
  const char* text;  // The operator and its arguments; see docs/file-format.md.
  const Operand* tensors;
  int64_t tensor_count;
  const int64_t* sizes;
  int64_t size_count;
  // The library sets one or the other, and keeps it until `release`.
  const Operand* results;
  int64_t result_count;
  const char* error;
  void* owner;  // The library's own.
};

// Calls may overlap. `release` follows every `run`.
struct OperatorLibrary {
  void (*run)(OperatorCall* call);
  void (*release)(OperatorCall* call);
};

// For all programs of the process. `library` must outlive them.
void SetOperatorLibrary(const OperatorLibrary* library);

}  // namespace ingot::internal

#endif  // INGOT_RUNTIME_OPERATOR_LIBRARY_H_
