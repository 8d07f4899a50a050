#include "compiler/header/names.h"

#include <algorithm>
#include <cstdint>

#include "compiler/base/text.h"

namespace ingot::header {
namespace {

// Keywords; macros that compilers and the C library define; and the names that
// a generated header itself uses unqualified.
constexpr std::string_view kUnusable =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch"
    " char char16_t char32_t char8_t class co_await co_return co_yield compl"
    " concept const const_cast consteval constexpr constinit continue"
    " contract_assert decltype default delete do double dynamic_cast else enum"
    " explicit export extern false float for friend goto if inline int long"
    " mutable namespace new noexcept not not_eq nullptr operator or or_eq"
    " private protected public register reinterpret_cast requires return short"
    " signed sizeof static static_assert static_cast struct switch template"
    " this thread_local throw true try typedef typeid typename typeof union"
    " unsigned using virtual void volatile wchar_t while xor xor_eq"
    " alloca assert errno linux offsetof setjmp stderr stdin stdout unix va_arg"
    " issubnormal math_errhandling sa_handler sched_priority sigmask st_atime"
    " st_ctime st_mtime L_tmpnam P_tmpdir"
    " va_copy va_end va_start BUFSIZ EOF EDOM EIO INFINITY NAN NULL WEOF"
    " ingot std int8_t int16_t int32_t int64_t uint8_t ";

bool IsDigit(char c) { return c >= '0' && c <= '9'; }
bool IsUpper(char c) { return c >= 'A' && c <= 'Z'; }
bool IsLower(char c) { return c >= 'a' && c <= 'z'; }

}  // namespace

std::string Identifier(std::string_view name) {
  std::string result;
  bool replaced = false;
  for (const char c : name) {
    const bool plain = IsDigit(c) || IsUpper(c) || IsLower(c);
    // Two underscores in a row are reserved, and the tail of `x[0]` is noise.
    if (plain || !result.ends_with('_')) result += plain ? c : '_';
    replaced = !plain && c != '_';
  }
  if (replaced) result.pop_back();
  const bool reserved =
      result.size() > 1 && result[0] == '_' && IsUpper(result[1]);
  if (result.empty() || IsDigit(result[0]) || reserved) result.insert(0, "n");
  if (kUnusable.find(Cat(" ", result, " ")) != std::string_view::npos) {
    result += '_';
  }
  return result;
}

std::string MemberName(std::string_view name) {
  const std::string result = Identifier(name);
  const bool like_macro =
      (result.size() > 2 && std::ranges::none_of(result, IsLower)) ||
      result.starts_with("M_");  // As in M_PIf.
  return like_macro && !result.ends_with('_') ? result + "_" : result;
}

std::string CamelCase(std::string_view identifier) {
  std::string result;
  bool starts_word = true;
  for (const char c : identifier) {
    if (c != '_') {
      result +=
          starts_word && IsLower(c) ? static_cast<char>(c - 'a' + 'A') : c;
    }
    starts_word = c == '_';
  }
  return result;
}

std::string Scope::Declare(std::string_view name) {
  const std::string plain = Identifier(name);
  const std::string stem = plain.ends_with('_') ? plain : plain + "_";
  std::string result = plain;
  for (int attempt = 1; !taken_.insert(result).second; ++attempt) {
    result = attempt == 1 ? stem : Cat(stem, attempt);
  }
  return result;
}

std::string CommentText(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string result;
  for (const char c : text) {
    const auto byte = static_cast<uint8_t>(c);
    // Outside ASCII lie invalid UTF-8 and marks that reorder text; "??/" is a
    // backslash where trigraphs are on.
    if (byte < 0x20 || byte > 0x7e || c == '\\' ||
        (c == '?' && result.ends_with('?'))) {
      result += {'%', kDigits[byte >> 4], kDigits[byte & 15]};
    } else {
      result += c;
    }
  }
  return result;
}

}  // namespace ingot::header
