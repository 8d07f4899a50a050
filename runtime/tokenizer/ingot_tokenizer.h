// tokenizer.h, under a name that no file of a user's workspace hides.

#ifndef INGOT_RUNTIME_TOKENIZER_INGOT_TOKENIZER_H_
#define INGOT_RUNTIME_TOKENIZER_INGOT_TOKENIZER_H_

#include "tokenizer.h"  // IWYU pragma: export

#endif  // INGOT_RUNTIME_TOKENIZER_INGOT_TOKENIZER_H_
