// Lowers to CPU kernels.

#ifndef COMPILER_CPU_EMITTER_H_
#define COMPILER_CPU_EMITTER_H_

#include <memory>

#include "compiler/lower/emitter.h"

namespace ingot::cpu {

std::unique_ptr<lower::Emitter> NewEmitter(lower::Writer& writer);

}  // namespace ingot::cpu

#endif  // COMPILER_CPU_EMITTER_H_
