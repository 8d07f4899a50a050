#include "compiler/cuda/attention.h"

#include <algorithm>
#include <optional>

#include "compiler/base/text.h"
#include "compiler/codegen/scalar_ops.h"
#include "compiler/cuda/lambda.h"
#include "compiler/cuda/operands.h"

namespace ingot::cuda {
namespace {

using codegen::Graph;
using ir::Shape;
using ir::Size;

// Of a block, as in the sources.
constexpr int64_t kPlainRows = 32;
// Small blocks, so that one's exponentials overlap another's products.
constexpr int64_t kHalfThreads = 128;
constexpr int64_t kFewRows = 16;
constexpr int64_t kKeysAtOnce = 128;
// Keys are split until there are about so many blocks.
constexpr int64_t kEnoughBlocks = 512;
constexpr int64_t kMostSplits = 64;

constexpr std::string_view kPlaces =
#include "compiler/cuda/attention_places.quoted.inc"
    ;
constexpr std::string_view kAttention =
#include "compiler/cuda/attention.quoted.inc"
    ;
constexpr std::string_view kHalfAttention =
#include "compiler/cuda/half_attention.quoted.inc"
    ;

Index Same(const Index& index) { return index; }

int64_t Padded(const Size& width) {
  return (ir::RangeOf(width).high + 31) / 32 * 32;
}

class AttentionWriter {
 public:
  AttentionWriter(const Graph& graph, const ir::Node& node)
      : graph_(graph),
        node_(node),
        bias_(AttentionBias(graph.function, node)),
        query_(graph.TypeOf(node.operands[0]).shape),
        value_(graph.TypeOf(node.operands[2]).shape),
        dtype_(graph.TypeOf(node.result()).dtype),
        group_(query_[2] == value_[2] ? 1 : ir::FloorDiv(query_[2], value_[2])),
        width_(Padded(query_[3])),
        value_width_(Padded(value_[3])) {}

  Size Rows() const { return query_[1] * group_; }
  Size Matrices() const { return query_[0] * value_[2]; }

  void SplitKeys(lower::Writer& writer) {
    const Size wanted = ir::FloorDiv(kEnoughBlocks, ir::Max(Matrices(), 1));
    splits_ = ir::Max(ir::Min(ir::Min(wanted, kMostSplits),
                              ir::CeilDiv(value_[1], kKeysAtOnce)),
                      1);
    if (splits_ == 1) return;
    // Calls with many queries get this memory too.
    kept_ = {Matrices(), ir::Min(Rows(), kFewRows), splits_,
             value_width_ + kWide};
    buffer_ = writer.NewBuffer({DType::kF32, kept_});
  }
  bool is_split() const { return buffer_ != codegen::kNoBuffer; }

  Part Attend(int target, bool has_few_queries) const {
    Nest nest(graph_);
    for (int i = 0; const char* name : {"query", "key", "value"}) {
      const ir::Value operand = node_.operands[i++];
      WriteLocator(nest, name, graph_,
                   {operand, graph_.TypeOf(operand).shape, Same, 3});
    }
    const Lambda bias(nest, "bias",
                      {query_[0], query_[2], query_[1], value_[1]});
    bias.Close(codegen::Return{
        bias_ ? nest.Evaluate(*bias_, bias.coordinates()).text : "0.0F"});
    const std::string keep =
        is_split() ? SplitResults(nest) : Normalizing(nest, target);

    const bool is_half = dtype_ != DType::kF32;
    // A warp has two tiles of rows if its registers allow.
    const bool is_light = width_ + value_width_ <= (bias_ ? 64 : 128);
    const int64_t half_rows = has_few_queries ? kFewRows : is_light ? 128 : 64;
    const int64_t rows = is_half ? half_rows : kPlainRows;
    const std::string heads = Cat(Heads(nest), UpToEnd(nest));
    const std::string function =
        Cat(is_half ? Cat("attend_halves<", rows, ", ") : "attend<",
            FormatOf(dtype_), ", ", width_, ", ", value_width_, ", ",
            node_.sizes[0] == 1 ? "true" : "false", ">");
    nest.tree.Add(
        nest.tree.root(),
        codegen::Call{function,
                      {heads, Cat("place_of<", rows, ">(block, ", heads, ")"),
                       codegen::Literal(DType::kF32, node_.text), "query",
                       "key", "value", "bias", keep}});
    Part part = nest.Finish();
    part.name =
        Cat(is_split() ? "split_" : "", is_half ? "half_" : "", "attention");
    part.library = Cat(Slabs(), kPlaces, kAttention,
                       is_half ? Cat(Fragments(), kHalfAttention) : "");
    if (is_half && !has_few_queries) part.threads = kHalfThreads;
    part.blocks = Matrices() * splits_ * ir::CeilDiv(Rows(), rows);
    // A card without tensor cores for the type runs the plain kernel.
    part.shared_bytes = std::max(PlainBytes(), is_half ? HalfBytes(rows) : 0);
    return part;
  }

  Part Merge(int target) const {
    Nest nest(graph_);
    const std::string keep = Normalizing(nest, target);
    const std::string kept = SplitResults(nest);
    nest.tree.Add(nest.tree.root(), codegen::Call{kept + ".Merge",
                                                  {"block * kThreads + thread",
                                                   Heads(nest), keep}});
    const Size threads = Matrices() * Rows() * 2 * value_width_;
    nest.NoteReach(threads);
    Part part = nest.Finish();
    part.name = "merge_attention";
    part.library = kPlaces;
    part.blocks = ir::CeilDiv(threads, kThreads);
    return part;
  }

 private:
  std::string Heads(Nest& nest) const {
    std::vector<std::string> sizes;
    for (const Size& size : {query_[0], value_[2], group_, query_[1], value_[1],
                             query_[3], value_[3], splits_}) {
      sizes.push_back(nest.Spell(size));
    }
    return Cat("Heads{", Join(sizes), "}");
  }

  std::string UpToEnd(Nest& nest) const {
    const std::optional<ir::Value> end = AttentionEnds(graph_.function, node_);
    if (!end) return "";
    const Lambda read(nest, "end", {});
    read.Close(codegen::Return{nest.Evaluate(*end, read.coordinates()).text});
    return ".UpTo(end())";
  }

  std::string Normalizing(Nest& nest, int target) const {
    const Shape& shape = graph_.TypeOf(node_.result()).shape;
    const Lambda finish(nest, "finish", shape, 3, "Wide<f32> sums");
    StopAtEnd(nest, finish, 3, shape[3]);
    const std::string result =
        codegen::Elementwise(ir::Op::kCast, DType::kF32, dtype_,
                             {Cat("sums.at[", finish.Lane(), "]")})
            .text;
    finish.Close(nest.Store(finish.span(),
                            {target, 0, codegen::ContiguousStrides(shape)},
                            dtype_, finish.coordinates(), result));
    return "Normalizing<decltype(finish)>{finish}";
  }

  std::string SplitResults(Nest& nest) const {
    nest.NoteReach(ir::Product(kept_));
    return Cat("SplitResults<", value_width_, ">{",
               nest.tree.Pass(codegen::Address{buffer_, 0}, "f32", 'p'), "}");
  }

  // The sources check these two.
  int64_t PlainBytes() const {
    const int64_t widest = std::max(width_, value_width_);
    const int64_t keys = widest > 64 ? 32 : 64;
    return 4 * (kPlainRows * (width_ + keys + 8) + keys * (widest + 4));
  }
  int64_t HalfBytes(int64_t rows) const {
    const int64_t keys = rows == kFewRows ? kKeysAtOnce : 64;
    return 2 * (keys * width_ + std::max(keys * value_width_, rows * width_));
  }

  const Graph& graph_;
  const ir::Node& node_;
  const std::optional<ir::Value> bias_;
  const Shape& query_;
  const Shape& value_;
  const DType dtype_;
  const Size group_;
  const int64_t width_;
  const int64_t value_width_;
  Size splits_ = 1;
  Shape kept_;
  int buffer_ = codegen::kNoBuffer;
};

}  // namespace

Size HasFewQueries(const Graph& graph, const ir::Node& attention) {
  return ir::Apply(ir::AtomKind::kLe, AttentionWriter(graph, attention).Rows(),
                   kFewRows);
}

std::vector<Part> AttentionParts(lower::Writer& writer,
                                 const ir::Node& attention, int target,
                                 bool has_few_queries) {
  AttentionWriter kernels(writer.graph(), attention);
  if (has_few_queries) kernels.SplitKeys(writer);
  std::vector<Part> parts = {kernels.Attend(target, has_few_queries)};
  if (kernels.is_split()) parts.push_back(kernels.Merge(target));
  return parts;
}

}  // namespace ingot::cuda
