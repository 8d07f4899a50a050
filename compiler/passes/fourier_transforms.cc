#include "compiler/passes/fourier_transforms.h"

#include <algorithm>
#include <bit>
#include <numbers>
#include <optional>
#include <vector>

#include "compiler/ir/type_rules.h"
#include "compiler/passes/rewrite.h"

namespace ingot::passes {
namespace {

using ir::Array;
using ir::Op;
using ir::Shape;
using ir::Size;

// Longer sums would round worse than eager's butterflies. Only a prime radix
// may have more terms.
constexpr int64_t kMostTerms = 40;
constexpr int64_t kLargestPrime = 61;
constexpr int64_t kRangedRadix = 16;
constexpr int64_t kLongestSignal = int64_t{1} << 40;

// Of `steps / period + quarters / 4` turns, in f64 and with exact zeros. No
// step is negative.
Array Cosines(const Array& steps, const Size& period, const Array& quarters) {
  const Array whole = steps.FilledWithSize(period);
  const Array phase =
      (steps * 4 + (quarters + 6) * whole).Apply(Op::kFmod, {whole * 4});
  const Array rise = whole - (phase - whole * 2).Apply(Op::kAbs);
  const Array share = rise.Cast(DType::kF64) / whole.Cast(DType::kF64);
  return (share * (std::numbers::pi / 2)).Apply(Op::kSin);
}

// exp(sign * 2 pi i * steps / period). The last axis holds the parts.
Array Roots(const Array& steps, const Size& period, int sign) {
  return Cosines(steps, period,
                 steps.Positions(steps.type().rank() - 1) * -sign);
}

Array Times(const Array& x, const Array& factors) {
  const int last = x.type().rank() - 1;
  const Array narrow = factors.Cast(x.type().dtype);
  const auto part = [&](int number) {
    return narrow.Slice(last, number, 1).Broadcast(narrow.shape());
  };
  const Array sines = narrow.Positions(last).IsZero().Select(-part(1), part(1));
  return x * part(0).Broadcast(x.shape()) +
         x.Flip(last) * sines.Broadcast(x.shape());
}

// From `[rows, times, parts]` to `[rows, count, wanted_parts]`, by one product.
Array Directly(const Array& x, const Size& period, int sign, const Size& count,
               const Size& wanted_parts) {
  const Shape shape = x.shape();
  const Array grid = x.ZerosOf({shape[1], shape[2], count, wanted_parts});
  const Array matrix =
      Cosines(grid.Positions(0) * grid.Positions(2), period,
              (grid.Positions(1) - grid.Positions(3)) * sign)
          .Cast(x.type().dtype)
          .Reshape({shape[1] * shape[2], count * wanted_parts});
  return x.Reshape({shape[0], shape[1] * shape[2]})
      .Matmul(matrix)
      .Reshape({shape[0], count, wanted_parts});
}

// Stockham's method. Each stage turns the leading digit of the times into the
// leading digit of the frequencies.
Array InStages(Array x, const Shape& radices, int sign) {
  const Size rows = x.shape()[0];
  for (auto radix = radices.begin(); radix != radices.end(); ++radix) {
    const Size done = ir::Product({radices.begin(), radix});
    const Size rest = ir::Product({radix + 1, radices.end()});
    const Size parts = x.shape().back();
    x = x.Reshape({rows, *radix, rest * done, parts})
            .Permute({0, 2, 1, 3})
            .Reshape({rows * rest * done, *radix, parts});
    x = Directly(x, *radix, sign, *radix, 2)
            .Reshape({rows, rest, done, *radix, 2});
    if (rest != 1) {
      const Array grid = x.ZerosOf({1, rest, 1, *radix, 2});
      x = Times(
          x, Roots(grid.Positions(1) * grid.Positions(3), rest * *radix, sign));
    }
    x = x.Permute({0, 1, 3, 2, 4});
  }
  return x.Reshape({rows, ir::Product(radices), 2});
}

// None if the length has a large prime factor, or may have one.
std::optional<Shape> RadicesOf(const Size& length) {
  if (!length.is_constant()) return std::nullopt;
  Shape radices;
  int64_t rest = length.constant();
  const auto take = [&](int64_t radix) {
    for (; rest > 1 && rest % radix == 0; rest /= radix)
      radices.emplace_back(radix);
  };
  for (int64_t radix = kMostTerms / 2; radix > 1; --radix) take(radix);
  for (int64_t radix = kMostTerms / 2; radix <= kLargestPrime; ++radix)
    take(radix);
  if (rest > 1) return std::nullopt;
  return radices;
}

// For a length of at least `least`.
Shape PaddedRadices(const Size& least) {
  if (least.is_constant()) {
    const auto bits = std::bit_width(static_cast<uint64_t>(least.constant()));
    const int64_t unit = int64_t{1} << (bits - 4);
    return RadicesOf(ir::CeilDiv(least, unit) * unit).value();
  }
  // There are stages for the longest signal. A shorter one has radices of 1.
  Shape radices;
  const int64_t longest = std::min(ir::RangeOf(least).high, kLongestSignal);
  for (int64_t covered = 1; covered < longest; covered *= kRangedRadix) {
    radices.push_back(covered <= kRangedRadix
                          ? kRangedRadix
                          : ir::Min(ir::CeilDiv(least, covered), kRangedRadix));
  }
  return radices;
}

// Appends zeros along the axis.
Array Padded(const Array& x, int axis, const Size& count) {
  Shape shape = x.shape();
  if (shape[axis] == count) return x;
  shape[axis] = count;
  return x.ZerosOf(shape).Update(axis, 0, x);
}

// The first `count` sums by Bluestein's method.
Array ByConvolution(const Array& x, const Size& period, int sign,
                    const Size& count) {
  const Size given = x.shape()[1];
  const Shape radices = PaddedRadices(given + count - 1);
  const Size padded = ir::Product(radices);
  const auto chirp = [&](const Array& times, int direction) {
    const Array turn = times.FilledWithSize(2 * period);
    return Roots((times * times).Apply(Op::kFmod, {turn}), 2 * period,
                 direction);
  };
  const auto times = [&](const Size& length) {
    return x.ZerosOf({1, length, 2}).Positions(1);
  };

  const Array ahead = times(padded);
  const Array behind = ahead.FilledWithSize(padded) - ahead;
  const Array is_ahead = ahead < ahead.FilledWithSize(count);
  const Array kernel =
      chirp(is_ahead.Select(ahead, behind), -sign)
          .Where(
              is_ahead.Apply(Op::kOr, {behind < behind.FilledWithSize(given)}));
  const Array response =
      InStages(kernel / kernel.FilledWithSize(padded), radices, sign);

  const Array signal = Times(Padded(x, 2, 2), chirp(times(given), sign));
  const Array spectrum = InStages(Padded(signal, 1, padded), radices, sign);
  const Array sums = InStages(Times(spectrum, response), radices, -sign);
  return Times(sums.Slice(1, 0, count), chirp(times(count), sign));
}

Size LengthOf(const Shape& source, const Shape& result) {
  return source[2] == 1 ? source[1] : result[1];
}

void Expand(const ir::Node& node, ir::Builder& builder) {
  Array x(builder, node.operands[0]);
  const Shape result = builder.TypeOf(node.result()).shape;
  const Size length = LengthOf(x.shape(), result);
  const bool is_from_real = x.shape()[2] == 1;
  const int sign = node.sizes[0] == 1 ? 1 : -1;
  if (result[2] == 1) x = ScalePairedFrequencies(x, length, 2);
  const std::optional<Shape> radices = RadicesOf(length);
  if (radices ? radices->size() <= 1 ||
                    (x.shape()[1] * x.shape()[2]).constant() <= kMostTerms
              : ir::ProvablyAtMost(length, kLargestPrime)) {
    x = Directly(x, length, sign, result[1], result[2]);
  } else {
    x = radices ? InStages(Padded(x, 1, length), *radices, sign)
                : ByConvolution(x, length, sign, result[1]);
    x = x.Slice(1, 0, result[1]).Slice(2, 0, result[2]);
  }
  if (is_from_real) x = ScalePairedFrequencies(x, length, 1);
  builder.Reshape(x.value(), result);
}

}  // namespace

void ExpandFfts(ir::Module& module) {
  ExpandNodes(module, [](const ir::Node& node, ir::Builder& builder) {
    if (node.op != Op::kFft) return false;
    Expand(node, builder);
    return true;
  });
}

void AddFftTables(ir::Module& module) {
  ExpandNodes(module, [](const ir::Node& node, ir::Builder& builder) {
    if (node.op != Op::kFft) return false;
    const ir::Type source = builder.TypeOf(node.operands[0]);
    const ir::Type result = builder.TypeOf(node.result());
    // The kernel takes a row at a time, and a short one fills no vector.
    const Size terms = source.shape[1] * source.shape[2];
    const Size length = LengthOf(source.shape, result.shape);
    if (source.dtype == DType::kF32 && length.is_constant() &&
        ir::ProvablyAtMost(terms, kMostTerms)) {
      Expand(node, builder);
      return true;
    }
    const bool is_real = source.shape[2] == 1 || result.shape[2] == 1;
    const ir::Value tables = builder.Add(
        Op::kFftTables, {}, {source.dtype, ir::FftTablesShape(length)},
        {length, is_real ? 1 : 0, node.sizes[0]});
    builder.Add(Op::kFft, {node.operands[0], tables}, result, node.sizes);
    return true;
  });
}

Array ScalePairedFrequencies(const Array& spectrum, const Size& length,
                             double factor) {
  const Shape shape = spectrum.shape();
  const Array row = spectrum.ZerosOf({1, shape[1], 2});
  const Array twice = row.Positions(1) * 2;
  const Array is_real = twice.IsZero().Apply(
      Op::kOr, {twice.Equals(twice.FilledWithSize(length))});
  const Array factors =
      is_real
          .Select(row.Filled(1).Where(row.Positions(2).IsZero()),
                  row.Filled(factor))
          .Broadcast(shape);
  return (spectrum * factors).Unless(factors.IsZero());
}

}  // namespace ingot::passes
