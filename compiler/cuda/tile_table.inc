# The tile of each matrix product: see tile_table.h. These rows are estimates, not measurements.
# operands  least  most  large_tiles  side  blocks
f32         -      16    -            16    1
f32         64     -     64           128   1
f32         -      -     -            32    1
half        -      16    -            16    1
half        64     -     64           128   1
half        -      -     -            32    1
