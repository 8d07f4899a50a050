#include "runtime/tokenizer/layout.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>

namespace ingot::tokenizer_internal {
namespace {

// Keeps a batch's size from overflowing.
constexpr int64_t kLongestPadding = INT32_MAX;

Status Invalid(std::string message) {
  return {StatusCode::kInvalidArgument, std::move(message)};
}

// Lowers the lengths of two texts until their sum is at most `room`.
Status Shorten(Truncation::Strategy strategy, size_t room, size_t& first,
               size_t& second) {
  if (first + second <= room) return {};
  if (room == 0) {
    first = second = 0;
  } else if (strategy == Truncation::kLongestFirst) {
    size_t& shorter = first > second ? second : first;
    size_t& longer = first > second ? first : second;
    shorter = std::min(shorter, room / 2);
    longer = room - shorter;
  } else {
    const bool of_first = strategy == Truncation::kOnlyFirst;
    const size_t other = of_first ? second : first;
    if (other >= room) {
      return Invalid(std::string("truncating only the ") +
                     (of_first ? "first" : "second") +
                     " text cannot reach max_length: the other has " +
                     std::to_string(other) + " tokens, and there is room for " +
                     std::to_string(room));
    }
    (of_first ? first : second) = room - other;
  }
  return {};
}

Result<size_t> PaddedLength(const Padding& padding, size_t longest) {
  if (padding.length < 0 || padding.length > kLongestPadding ||
      padding.multiple_of < 1 || padding.multiple_of > kLongestPadding) {
    return Invalid("padding's length or multiple_of is out of range");
  }
  if (padding.id < 0) {
    if (padding.length == 0 && padding.multiple_of == 1) return size_t{0};
    return Invalid("padding needs the id of the token to pad with");
  }
  const size_t least = padding.length > 0 ? padding.length : longest;
  const size_t step = padding.multiple_of;
  return (least + step - 1) / step * step;
}

}  // namespace

Layout::Layout(Reader& reader)
    : single_(reader.List<Item>()), pair_(reader.List<Item>()) {
  if (reader.Flag()) {
    truncation_ = {reader.List<int64_t>()[0],
                   reader.Choice<Truncation::Strategy>(),
                   reader.Choice<Side>()};
  }
  if (reader.Flag()) {
    padding_ = {reader.Number(), reader.Number(), reader.Number(),
                reader.Choice<Side>(), reader.Number()};
  }
}

Result<Row> Layout::MakeRow(const Ids& first, const Ids* second,
                            const EncodeOptions& options) const {
  const Truncation& truncation =
      options.truncation ? *options.truncation : truncation_;
  const Array<Item>& items = second ? pair_ : single_;
  int64_t specials = 0;
  for (const Item& item : items) {
    specials += options.add_special_tokens && item.source == Item::kSpecial;
  }
  if (truncation.max_length < specials) {
    return Invalid("max_length is " + std::to_string(truncation.max_length) +
                   ", but the special tokens alone take " +
                   std::to_string(specials));
  }
  size_t kept[] = {first.size(), second ? second->size() : 0};
  INGOT_RETURN_IF_ERROR(Shorten(
      truncation.strategy, truncation.max_length - specials, kept[0], kept[1]));
  Row row;
  for (const Item& item : items) {
    if (item.source != Item::kSpecial) {
      const Ids& ids = item.source == Item::kFirst ? first : *second;
      const size_t count = kept[item.source];
      const auto from =
          truncation.side == Side::kLeft ? ids.end() - count : ids.begin();
      row.ids.insert(row.ids.end(), from, from + count);
    } else if (options.add_special_tokens) {
      row.ids.push_back(item.id);
    }
    row.type_ids.resize(row.ids.size(), item.type_id);
  }
  return row;
}

Result<Encoding> Layout::Pad(const std::vector<Row>& rows,
                             const EncodeOptions& options) const {
  const Padding& padding = options.padding ? *options.padding : padding_;
  size_t longest = 0;
  for (const Row& row : rows) longest = std::max(longest, row.ids.size());
  const Result<size_t> padded = PaddedLength(padding, longest);
  if (!padded.ok()) return padded.status();
  const size_t length = std::max(*padded, longest);
  const size_t size = rows.size() * length;
  Encoding batch{
      {static_cast<int64_t>(rows.size()), static_cast<int64_t>(length)},
      Ids(size, padding.id),
      Ids(size, padding.type_id),
      Ids(size)};
  for (size_t i = 0; i < rows.size(); ++i) {
    const size_t count = rows[i].ids.size();
    if (std::max(count, *padded) != length) {
      return Invalid("row " + std::to_string(i) + " has " +
                     std::to_string(std::max(count, *padded)) +
                     " tokens and another has " + std::to_string(length) +
                     "; set the options' padding or truncation");
    }
    const size_t at =
        i * length + (padding.side == Side::kLeft ? length - count : 0);
    std::copy_n(rows[i].ids.begin(), count, batch.ids.begin() + at);
    std::copy_n(rows[i].type_ids.begin(), count, batch.type_ids.begin() + at);
    std::fill_n(batch.attention_mask.begin() + at, count, 1);
  }
  return batch;
}

}  // namespace ingot::tokenizer_internal
