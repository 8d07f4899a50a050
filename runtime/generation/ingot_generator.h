// generator.h, under a name that no file of a user's workspace hides.

#ifndef INGOT_RUNTIME_GENERATION_INGOT_GENERATOR_H_
#define INGOT_RUNTIME_GENERATION_INGOT_GENERATOR_H_

#include "generator.h"  // IWYU pragma: export

#endif  // INGOT_RUNTIME_GENERATION_INGOT_GENERATOR_H_
