// Steps from text to text. Normalizers, pre-tokenizers and decoders are all
// made of them.

#ifndef INGOT_RUNTIME_TOKENIZER_REWRITE_H_
#define INGOT_RUNTIME_TOKENIZER_REWRITE_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/status.h"
#include "runtime/tokenizer/tables.h"

namespace ingot::tokenizer_internal {

class Rewrite {
 public:
  virtual ~Rewrite() = default;

  // `out` starts empty.
  virtual Status Apply(std::string_view text, std::string& out) const = 0;
};

std::unique_ptr<const Rewrite> ReadRewrite(Reader& reader);

// Steps that run one after another.
class Rewrites {
 public:
  explicit Rewrites(Reader& reader);

  // The result lies in `text` or in `storage`.
  Result<std::string_view> Apply(std::string_view text,
                                 std::string& storage) const;

 private:
  std::vector<std::unique_ptr<const Rewrite>> steps_;
};

}  // namespace ingot::tokenizer_internal

#endif  // INGOT_RUNTIME_TOKENIZER_REWRITE_H_
