// The element types of generated kernels. f16 and bf16 are held as their bits.

using f32 = float;
using f64 = double;
using f16 = unsigned short;
using bf16 = unsigned short;
using i64 = long long;
using i32 = int;
using i16 = short;
using i8 = signed char;
using u64 = unsigned long long;
using u32 = unsigned int;
using u8 = unsigned char;
