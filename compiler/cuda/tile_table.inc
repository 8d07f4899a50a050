# The tile of each matrix product: see tile_table.h.
# card  operands  class   rows  columns  depth  stages  blocks
any     f32       tiny    16    16       128    3       2
any     f32       small   32    32       64     3       2
any     f32       deep    64    64       32     3       2
any     f32       medium  64    64       32     3       2
any     f32       tall    128   64       32     3       1
any     f32       large   128   128      16     4       1
any     half      tiny    16    16       256    3       2
any     half      small   32    32       128    3       2
any     half      deep    64    64       64     3       2
any     half      medium  64    64       64     3       2
any     half      tall    128   64       64     3       1
any     half      large   128   128      32     4       1
any     half      huge    128   256      32     4       1
# From sweeps on an H100.
sm_90   f32       tiny    16    16       256    3       2
sm_90   f32       deep    32    64       64     3       2
sm_90   f32       medium  64    64       64     3       2
sm_90   f32       tall    64    64       32     3       2
sm_90   f32       large   128   128      32     3       1
sm_90   half      tiny    16    16       512    3       2
sm_90   half      medium  128   64       64     4       2
sm_90   half      tall    128   64       64     3       3
sm_90   half      large   128   128      64     3       2
sm_90   half      huge    128   256      64     4       1
