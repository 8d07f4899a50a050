// From the ids of texts to a model's input: truncation, the special tokens
// around them, and padding.

#ifndef INGOT_RUNTIME_TOKENIZER_LAYOUT_H_
#define INGOT_RUNTIME_TOKENIZER_LAYOUT_H_

#include <cstdint>
#include <vector>

#include "runtime/status.h"
#include "runtime/tokenizer/model.h"
#include "runtime/tokenizer/tables.h"
#include "runtime/tokenizer/tokenizer.h"

namespace ingot::tokenizer_internal {

struct Row {
  Ids ids;
  Ids type_ids;
};

class Layout {
 public:
  explicit Layout(Reader& reader);

  // `second` is null unless the row is a pair.
  Result<Row> MakeRow(const Ids& first, const Ids* second,
                      const EncodeOptions& options) const;

  Result<Encoding> Pad(const std::vector<Row>& rows,
                       const EncodeOptions& options) const;

 private:
  struct Item {
    static constexpr uint32_t kFirst = 0;
    static constexpr uint32_t kSpecial = 2;

    uint32_t source;  // The first text, the second, or `id`.
    uint32_t id;
    uint32_t type_id;
  };

  Array<Item> single_;
  Array<Item> pair_;
  Truncation truncation_;
  Padding padding_;
};

}  // namespace ingot::tokenizer_internal

#endif  // INGOT_RUNTIME_TOKENIZER_LAYOUT_H_
