  // Null in the padding.
  METHOD const f32* Pixel(i64 image, i64 i, i64 j) const {
    const bool inside = (u64)i < (u64)y.input && (u64)j < (u64)x.input;
    return inside ? input + ((image * y.input + i) * x.input + j) * channels : nullptr;
  }
