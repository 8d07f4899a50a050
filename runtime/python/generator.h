// The functions of the extension module behind ingot/_generator.py.

#ifndef RUNTIME_PYTHON_GENERATOR_H_
#define RUNTIME_PYTHON_GENERATOR_H_

#include "runtime/python/objects.h"

namespace ingot::python {

Ref NewGenerator(PyObject* program);

// `options` is (max_new_tokens, temperature, top_k, top_p, seed, stop_tokens,
// decoder_prompt).
Ref StartAnswer(PyObject* generator, PyObject* input, PyObject* options);

// An int. At the answer's end, a bool: whether max_new_tokens cut it short.
Ref NextToken(PyObject* generator);

Ref CancelAnswer(PyObject* generator);

// Gives (context, whether the model has an encoder).
Ref DescribeGenerator(PyObject* generator);

}  // namespace ingot::python

#endif  // RUNTIME_PYTHON_GENERATOR_H_
