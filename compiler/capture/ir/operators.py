"""The operators that capture writes, and what its analyses ask about them. See docs/ir.md."""

import enum


class Trait(enum.Flag):
    NONE = 0
    # An element of the result comes from the operands' elements at its own position.
    ELEMENTWISE = enum.auto()
    # An element of the result is a function of its position, or an operand's on the same axes.
    KEEPS_AXES = enum.auto()
    # It moves elements along the axis that its first size names.
    ALONG_AN_AXIS = enum.auto()
    # An element of the result is computed from many of an operand's.
    COMBINES = enum.auto()
    # It must run, though no result of it is used.
    HAS_EFFECT = enum.auto()


_GROUPS = {
    Trait.ELEMENTWISE: """
        cast select neg abs not and or xor shl shr add sub mul div fmod pow atan2 copysign max min
        eq ne lt le sqrt exp expm1 log log1p tanh sigmoid erf erfc lgamma sin cos tan asin acos
        atan sinh cosh asinh acosh atanh floor ceil trunc round
    """,
    Trait.KEEPS_AXES: "iota fill empty broadcast permute with_gradient",
    Trait.ALONG_AN_AXIS: "slice concat update",
    Trait.COMBINES: """
        sum prod amax amin argmax argmin scan argsort matmul convolution attention fft
    """,
    Trait.HAS_EFFECT: "check set_state",
    # A `stored` node becomes a `weight` or a `state` once all entries are traced.
    Trait.NONE: """
        stored weight state size reshape window gather scatter extent external call loop
        if while
    """,
}
OPERATORS = {name: traits for traits, names in _GROUPS.items() for name in names.split()}
