// Builds CPU kernels with the pinned clang.

#ifndef COMPILER_CPU_CLANG_H_
#define COMPILER_CPU_CLANG_H_

#include <string>
#include <vector>

#include "cache/client.h"
#include "compiler/base/environment.h"
#include "runtime/format/description.h"

namespace ingot::cpu {

std::string NameOf(format::CpuVariant variant);

// No names mean every variant. Throws UserError.
std::vector<format::CpuVariant> VariantsFor(
    const std::vector<std::string>& names);

// The job that turns a source from sources.h into CpuKernel code. Its key
// covers all that the bytes depend on.
cache::Job ClangJob(const Environment& clang, const std::string& source,
                    format::CpuVariant variant);

}  // namespace ingot::cpu

#endif  // COMPILER_CPU_CLANG_H_
