// What differs between devices when a function is lowered. Each device's folder
// has its own.

#ifndef COMPILER_LOWER_EMITTER_H_
#define COMPILER_LOWER_EMITTER_H_

#include <exception>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "compiler/codegen/kernel.h"
#include "compiler/lower/steps.h"

namespace ingot::lower {

class Writer;

// The loop turned out to need a step that the rows cannot take apart.
class RowsAreNeededTogether : public std::exception {};

struct Product {
  const ir::Node* node = nullptr;
  ir::Value value = 0;  // The node's result, or the end of its epilogue.
  int target = 0;
};

// Appends the steps that compute things to its writer.
class Emitter {
 public:
  virtual ~Emitter() = default;

  virtual void Map(ir::Value value, const codegen::View& target) = 0;
  virtual void CopyBytes(const Copy& copy) = 0;
  // A `scan`, a `scatter` or an `argsort`; see codegen::WriteLines.
  virtual void Lines(const ir::Node& node, int target) = 0;
  // One product, or several siblings: see schedule/siblings.h.
  virtual void Multiply(std::span<const Product> products) = 0;
  // An `attention` or a `winograd_panels`, which have kernels of their own.
  virtual void LibraryCall(const ir::Node& node, int target) = 0;
  // Buffer `flags` has a bool for each message. The first that is false fails
  // the call.
  virtual void Require(int flags, const std::vector<std::string>& messages) = 0;

  // If it returns true, then until StopFusing the steps are parts of one
  // kernel, and the other methods may throw RowsAreNeededTogether.
  virtual bool StartFusing(const ir::Node& loop) = 0;
  // Notes a buffer that only that kernel uses. Returns the bytes to plan for
  // it.
  virtual ir::Size MakePrivate(int buffer, const ir::Type& type,
                               const ir::Size& bytes) = 0;
  virtual Launch Fuse(const Steps& steps, const ir::Size& trips) = 0;
  virtual void StopFusing() = 0;

  // May rearrange the function's steps, once it has them all.
  virtual void Finish(Steps& /*steps*/) {}
};

using EmitterFactory = std::function<std::unique_ptr<Emitter>(Writer&)>;

}  // namespace ingot::lower

#endif  // COMPILER_LOWER_EMITTER_H_
