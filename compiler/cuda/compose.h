// Makes one part of several, which must have the same library and tile.

#ifndef COMPILER_CUDA_COMPOSE_H_
#define COMPILER_CUDA_COMPOSE_H_

#include <vector>

#include "compiler/cuda/part.h"

namespace ingot::cuda {

// Each part gets blocks of its own, so none may read what another writes.
// Parts that differ only in their arguments share their code.
Part SideBySide(std::vector<Part> parts);

// Each block runs the parts in turn, so it may read what it has written itself.
Part InSequence(const std::vector<Part>& parts);

}  // namespace ingot::cuda

#endif  // COMPILER_CUDA_COMPOSE_H_
