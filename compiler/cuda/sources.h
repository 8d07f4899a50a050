// Complete, header-free sources of CUDA kernels, and how they are launched.

#ifndef COMPILER_CUDA_SOURCES_H_
#define COMPILER_CUDA_SOURCES_H_

#include <string>
#include <vector>

#include "compiler/codegen/kernel.h"

namespace ingot::cuda {

// The body must be flat, with its arguments from args[0].
std::string KernelSource(const codegen::KernelBody& body);

// The launch's dimensions, then the kernel's parameters.
std::vector<codegen::Argument> LaunchArguments(const codegen::KernelBody& body);

// What goes before each source.
const std::string& Prelude();

}  // namespace ingot::cuda

#endif  // COMPILER_CUDA_SOURCES_H_
