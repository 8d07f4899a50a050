// Makes linking this library enough for programs to reach LibTorch.

#include "runtime/libtorch/dispatcher.h"
#include "runtime/operator_library.h"

namespace ingot::internal {
namespace {

// Ahead of other initialisers, which may call a model.
__attribute__((constructor(101))) void Register() {
  SetOperatorLibrary(ingot_libtorch_operators());
}

}  // namespace
}  // namespace ingot::internal
