// What differs between devices when a function is lowered. Each device's folder
// has its own.

#ifndef COMPILER_LOWER_EMITTER_H_
#define COMPILER_LOWER_EMITTER_H_

#include <exception>
#include <functional>
#include <memory>
#include <string>

#include "compiler/codegen/kernel.h"
#include "compiler/lower/steps.h"

namespace ingot::lower {

class Writer;

// The loop turned out to need a step that the rows cannot take apart.
class RowsAreNeededTogether : public std::exception {};

// Appends the steps that compute things to its writer.
class Emitter {
 public:
  virtual ~Emitter() = default;

  virtual void Map(ir::Value value, const codegen::View& target) = 0;
  virtual void CopyBytes(const Copy& copy) = 0;
  // A `scan`, a `scatter` or an `argsort`; see codegen::WriteLines.
  virtual void Lines(const ir::Node& node, int target) = 0;
  // Computes `value`, which is `product`'s result or the end of its epilogue.
  virtual void Product(const ir::Node& product, ir::Value value,
                       int target) = 0;
  // An `attention` or a `winograd_panels`, which have kernels of their own.
  virtual void LibraryCall(const ir::Node& node, int target) = 0;
  // Fails the call unless the bool in buffer `flag` is true.
  virtual void Require(int flag, const std::string& message) = 0;

  // If it returns true, then until StopFusing the steps are parts of one
  // kernel, and the other methods may throw RowsAreNeededTogether.
  virtual bool StartFusing(const ir::Node& loop) = 0;
  // Notes a buffer that only that kernel uses. Returns the bytes to plan for
  // it.
  virtual ir::Size MakePrivate(int buffer, const ir::Type& type,
                               const ir::Size& bytes) = 0;
  virtual Launch Fuse(const Steps& steps, const ir::Size& trips) = 0;
  virtual void StopFusing() = 0;
};

using EmitterFactory = std::function<std::unique_ptr<Emitter>(Writer&)>;

}  // namespace ingot::lower

#endif  // COMPILER_LOWER_EMITTER_H_
