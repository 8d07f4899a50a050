// program.h, under a name that no file of a user's workspace hides.
//
// A workspace's own files come first on its include path. So this header, and
// all that it reaches, include each other by relative paths.

#ifndef INGOT_RUNTIME_INGOT_PROGRAM_H_
#define INGOT_RUNTIME_INGOT_PROGRAM_H_

#include "program.h"  // IWYU pragma: export

#endif  // INGOT_RUNTIME_INGOT_PROGRAM_H_
