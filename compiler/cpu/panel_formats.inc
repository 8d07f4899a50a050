// How panels of each type become f32. A panel is a run of groups, each of
// kGroup values of k. `Widen` gives the codes at one k of a group, and `Scale`
// what they are then multiplied by.

typedef i32 Words __attribute__((ext_vector_type(16), aligned(1)));
typedef u32 UnsignedWords __attribute__((ext_vector_type(16), aligned(1)));

struct F32 {
  static constexpr i64 kGroup = 1;
  static constexpr i64 kGroupBytes = 64;

  METHOD static Vector Widen(const char* group, int) { return *(const Vector*)group; }
  METHOD static Vector Scale(const char*, i64) { return 1; }
};

struct Bf16 {
  static constexpr i64 kGroup = 1;
  static constexpr i64 kGroupBytes = 32;

  METHOD static Vector Widen(const char* group, int) {
#if defined(__AVX2__) && !defined(__AVX512F__)
    // One shuffle of a repeating load, where the compiler would extend and then shift.
    typedef i32 Eight __attribute__((ext_vector_type(8)));
    const Eight to_upper_halves = 0x01008080 + Eight{0, 1, 2, 3, 4, 5, 6, 7} * 0x02020000;
    Eight wide[2];
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      asm("vbroadcasti128 %1, %0; vpshufb %2, %0, %0"
          : "=&x"(wide[i])
          : "m"(((const char(*)[16])group)[i]), "x"(to_upper_halves));
    }
    return __builtin_bit_cast(Vector, wide);
#else
    typedef bf16 Halves __attribute__((ext_vector_type(16), aligned(1)));
    return __builtin_bit_cast(Vector, __builtin_convertvector(*(const Halves*)group, UnsignedWords) << 16);
#endif
  }
  METHOD static Vector Scale(const char*, i64) { return 1; }
};

struct F16 : Bf16 {
  METHOD static Vector Widen(const char* group, int) {
#if defined(__F16C__) || defined(__aarch64__)
    typedef _Float16 Halves __attribute__((ext_vector_type(16), aligned(1)));
    return __builtin_convertvector(*(const Halves*)group, Vector);
#else
    Vector wide;
    for (int lane = 0; lane < kLanes; ++lane) wide[lane] = from_f16(((const f16*)group)[lane]);
    return wide;
#endif
  }
};

struct Int8 {
  static constexpr i64 kGroup = 1;
  static constexpr i64 kGroupBytes = 16;

  METHOD static Vector Widen(const char* group, int) {
    typedef i8 Bytes __attribute__((ext_vector_type(16), aligned(1)));
    return __builtin_convertvector(__builtin_convertvector(*(const Bytes*)group, Words), Vector);
  }
  METHOD static Vector Scale(const char* scales, i64) { return *(const Vector*)scales; }
};

struct Int4 {
  static constexpr i64 kGroup = 32;
  static constexpr i64 kGroupBytes = 256;

  METHOD static Vector Widen(const char* group, int k) {
    const UnsignedWords words = *(const UnsignedWords*)(group + k / 8 * 64);
#ifdef __AVX512F__
    // The lookup reads only the low four bits of each word.
    constexpr Vector kCodes = {0, 1, 2, 3, 4, 5, 6, 7, -8, -7, -6, -5, -4, -3, -2, -1};
    return __builtin_ia32_permvarsf512(kCodes, (Words)(words >> k % 8 * 4));
#else
    // Leaves the code plus 8 where it lies, in a float whose exponent makes that place the units.
    // Shifts and conversions would compete with the products for their ports.
    const UnsignedWords four = (k % 8 < 4 ? words & 0xFFFF : words >> 16) ^ 0x7F808888;
    const u32 place = k % 4 * 4;
    const u32 power = (150 - place) << 23;
    return __builtin_bit_cast(Vector, four & (power | 15 << place)) - __builtin_bit_cast(f32, power | 8 << place);
#endif
  }
  METHOD static Vector Scale(const char* scales, i64 group) {
    return Bf16::Widen(scales + group * Bf16::kGroupBytes, 0);
  }
};

