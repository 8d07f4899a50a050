// Runs a program's fallback operators through LibTorch's dispatcher.

#ifndef INGOT_RUNTIME_LIBTORCH_DISPATCHER_H_
#define INGOT_RUNTIME_LIBTORCH_DISPATCHER_H_

#include "runtime/operator_library.h"

extern "C" const ingot::internal::OperatorLibrary* ingot_libtorch_operators();

#endif  // INGOT_RUNTIME_LIBTORCH_DISPATCHER_H_
