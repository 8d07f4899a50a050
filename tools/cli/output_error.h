// How far a result is from the expected one.

#ifndef TOOLS_CLI_OUTPUT_ERROR_H_
#define TOOLS_CLI_OUTPUT_ERROR_H_

#include "runtime/tensor.h"

namespace ingot::cli {

struct OutputError {
  // The difference's length over the expected tensor's; or with
  // `counts_elements`, as for integers, the share of elements that differ.
  double relative = 0;
  bool counts_elements = false;
  double largest = 0;
  double cosine = 1;
};

// Equal infinities and NaNs, as in masks, are left out.
OutputError MeasureError(const AnyTensor& found, const AnyTensor& expected);

}  // namespace ingot::cli

#endif  // TOOLS_CLI_OUTPUT_ERROR_H_
