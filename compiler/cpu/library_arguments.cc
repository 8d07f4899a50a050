#include "compiler/cpu/library_arguments.h"

namespace ingot::cpu {
namespace {

using enum FieldKind;

constexpr std::string_view kConvolutionMethods =
#include "compiler/cpu/convolution_methods.quoted.inc"
    ;

// It is all zeros for panels of f32.
const ArgumentStruct& NarrowArguments() {
  static const ArgumentStruct kArguments{"Narrow",
                                         {
                                             {kNarrow, "multiply"},
                                             {kBytes, "scales"},
                                             {kInteger, "scales_panel"},
                                         }};
  return kArguments;
}

}  // namespace

// Here and in StepProduct, strides count bytes.
const ArgumentStruct& MatmulArguments() {
  static const ArgumentStruct kArguments{
      "Matmul",
      {
          {kInteger, "outer_batches"},
          {kInteger, "inner_batches"},
          {kInteger, "rows"},
          {kInteger, "columns"},
          {kInteger, "depth"},
          {kBytes, "a"},
          {kInteger, "a_outer"},
          {kInteger, "a_inner"},
          {kInteger, "a_row"},
          {kBytes, "b"},
          {kInteger, "b_outer"},
          {kInteger, "b_inner"},
          {kInteger, "b_panel"},
          {kBytes, "following"},       // The weights of the next product.
          {kOptionalInput, "result"},  // If it is of f32.
          {kStruct, "narrow", &NarrowArguments()},
          {kMultiply, "multiply"},
          {kEpilogue, "epilogue"},
      }};
  return kArguments;
}

const ArgumentStruct& PlainMatmulArguments() {
  static const ArgumentStruct kArguments{"PlainMatmul",
                                         {
                                             {kInteger, "batches"},
                                             {kInteger, "rows"},
                                             {kInteger, "columns"},
                                             {kInteger, "depth"},
                                             {kBytes, "a"},
                                             {kInteger, "a_batch"},
                                             {kInteger, "a_row"},
                                             {kBytes, "b"},
                                             {kInteger, "b_batch"},
                                             {kInteger, "b_row"},
                                             {kInteger, "b_column"},
                                             {kEpilogue, "epilogue"},
                                         }};
  return kArguments;
}

const ArgumentStruct& AttentionArguments() {
  static const ArgumentStruct kOperand{"Operand",
                                       {
                                           {kOptionalInput, "data"},
                                           {kInteger, "batch"},
                                           {kInteger, "position"},
                                           {kInteger, "head"},
                                       }};
  static const ArgumentStruct kArguments{
      "Attention",
      {
          {kInteger, "batches"},
          {kInteger, "queries"},
          {kInteger, "heads"},
          {kInteger, "group"},  // Heads that share their keys and values.
          {kInteger, "keys"},
          {kInteger, "key_width"},
          {kInteger, "value_width"},
          {kInteger, "causal"},
          {kInteger, "is_softmax"},     // A row that is all -inf gives NaN.
          {kInteger, "bias_replaces"},  // A score, unless the bias is 0.
          {kInteger, "scale_bits"},
          {kOutput, "out"},
          {kStruct, "q", &kOperand},
          {kStruct, "k", &kOperand},
          {kStruct, "v", &kOperand},
          {kStruct, "bias",
           &kOperand},  // Its `position` steps through queries.
          {kStruct, "ends", &kOperand},  // Likewise.
          {kMultiply, "multiply"},
      }};
  return kArguments;
}

const ArgumentStruct& ConvolutionArguments() {
  static const ArgumentStruct kAxis{"Axis",
                                    {
                                        {kInteger, "input"},
                                        {kInteger, "output"},
                                        {kInteger, "taps"},
                                        {kInteger, "stride"},
                                        {kInteger, "dilation"},
                                        {kInteger, "padding"},
                                    }};
  static const ArgumentStruct kArguments{
      "Convolution",
      {
          {kInteger, "images"},
          {kInteger, "channels"},
          {kInteger, "columns"},  // Of the result: one for each filter.
          {kInteger, "group_channels"},
          {kInteger, "group_columns"},
          {kStruct, "y", &kAxis},
          {kStruct, "x", &kAxis},
          {kInput, "input"},            // [images, y, x, channels]
          {kOptionalInput, "filters"},  // [columns, group_channels, y, x]
          {kBytes, "panels"},
          {kInteger, "panel_bytes"},
          {kBytes, "scales"},
          {kInteger, "scales_panel"},
          {kInteger,
           "block_rows"},  // The most that one thread's scratch holds.
          {kOutput, "scratch"},
          {kInteger, "scratch_stride"},
          {kOptionalInput, "result"},  // If it is of f32.
          {kMultiply, "multiply"},
          {kEpilogue, "epilogue"},
      },
      kConvolutionMethods};
  return kArguments;
}

// A Convolution follows, whose `input` is room for each thread's ring of lines.
const ArgumentStruct& ExpansionArguments() {
  static const ArgumentStruct kArguments{
      "Expansion",
      {
          {kInteger, "convolution"},  // The position of its first argument.
          {kInteger, "ring_stride"},
          {kInteger, "depth"},
          {kInput, "a"},
          {kInteger, "a_row"},
          {kInput, "b"},
          {kInteger, "b_panel"},
          {kEpilogue, "epilogue"},  // It works in place.
      }};
  return kArguments;
}

const ArgumentStruct& WinogradPanelsArguments() {
  static const ArgumentStruct kArguments{
      "Filters",
      {
          {kInteger, "count"},
          {kInteger, "channels"},
          {kInput, "source"},   // [count, channels, 3, 3]
          {kOutput, "target"},  // [16, panels, channels, 16]
      }};
  return kArguments;
}

const ArgumentStruct& TranspositionArguments() {
  static const ArgumentStruct kArguments{
      "Transposition",
      {
          {kInteger, "batches"},
          {kInteger, "rows"},
          {kInteger, "columns"},
          {kInput, "source"},  // Its rows are next to each other.
          {kInteger, "source_batch"},
          {kInteger, "source_column"},
          {kOutput, "target"},  // [batches, rows, columns]
      }};
  return kArguments;
}

const ArgumentStruct& FftArguments() {
  static const ArgumentStruct kArguments{
      "Fft",
      {
          {kInteger, "length"},  // Of a signal.
          {kInteger, "is_real"},
          {kInteger, "is_inverse"},
          {kInteger, "rows"},
          {kBytes, "source"},
          {kInteger, "source_row"},  // In bytes.
          {kBytes, "tables"},
          {kOutput, "target"},
          {kOutput, "scratch"},
          {kInteger, "scratch_stride"},  // In complex numbers.
      }};
  return kArguments;
}

const ArgumentStruct& FftTablesArguments() {
  static const ArgumentStruct kArguments{"FftTables",
                                         {
                                             {kInteger, "length"},
                                             {kInteger, "is_real"},
                                             {kInteger, "is_inverse"},
                                             {kOutput, "target"},
                                             {kOutput, "scratch"},
                                         }};
  return kArguments;
}

const ArgumentStruct& StepProductArguments() {
  static const ArgumentStruct kArguments{
      "StepProduct",
      {
          {kInteger, "rows"},
          {kInteger, "columns"},
          {kInteger, "depth"},
          {kBytes, "a"},
          {kInteger, "a_row"},
          {kBytes, "b"},
          {kInteger, "b_panel"},
          {kStruct, "narrow", &NarrowArguments()},
          {kMultiply, "multiply"},
          {kRest, "epilogue_args"},
      }};
  return kArguments;
}

}  // namespace ingot::cpu
