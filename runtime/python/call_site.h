// The path of every call from Python.

#ifndef RUNTIME_PYTHON_CALL_SITE_H_
#define RUNTIME_PYTHON_CALL_SITE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "runtime/program.h"
#include "runtime/python/objects.h"
#include "runtime/python/shared_instance.h"

namespace ingot::python {

class SpareResults;

// Whose tensors a call takes and gives.
enum class Framework : uint8_t { kTorch, kNumpy };

// Those variants of an entry that take the same arguments, on one instance.
class CallSite {
 public:
  // `kinds` has a letter for each input: `t` for a tensor, or `i`, `f` or `b`
  // for a Python int, float or bool.
  CallSite(std::shared_ptr<SharedInstance> instance, size_t entry,
           std::vector<size_t> variants, std::string kinds,
           Framework framework);

  // Returns the number of the variant that ran, then its results. Returns None
  // unless the tuple `inputs` is exactly of those kinds, with plain arrays, or
  // plain tensors that need no gradient. Threads may call it at once.
  Ref Call(PyObject* inputs, const Deadline& deadline);

  SharedInstance& instance() const { return *instance_; }
  EntryChoice entry() const {
    return {entry_, variants_.data(), variants_.size()};
  }

 private:
  struct Inputs {
    std::vector<AnyView> views;
    std::vector<Ref> tensors;
    std::vector<int64_t> scalars;  // Each holds the bytes of any scalar.
  };

  bool Read(PyObject* objects, Inputs& inputs) const;
  Ref Run(const Inputs& inputs, const Deadline& deadline);

  std::shared_ptr<SharedInstance> instance_;
  size_t entry_;
  std::vector<size_t> variants_;
  std::string kinds_;
  Ref (*borrow_)(PyObject* object, AnyView* view);
  Ref (*lend_)(const AnyView& view, std::shared_ptr<void> owner);
  std::shared_ptr<SpareResults> spare_results_;
  Inputs spare_inputs_;  // Guarded by the GIL.
};

}  // namespace ingot::python

#endif  // RUNTIME_PYTHON_CALL_SITE_H_
