#include "compiler/inspect/formatting.h"

#include <array>
#include <cstdio>

#include "compiler/base/text.h"

namespace ingot::inspect {
namespace {

std::string Fixed(double number, int decimals) {
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "%.*f", decimals, number);
  return text.data();
}

// To three digits, in the largest unit that keeps it at least 1.
std::string Scaled(double number, std::initializer_list<const char*> units) {
  const auto* unit = units.begin();
  for (; number >= 999.5 && unit + 1 != units.end(); ++unit) number /= 1000;
  const int decimals = (number < 99.95 ? 1 : 0) + (number < 9.995 ? 1 : 0);
  return Cat(Fixed(number, decimals), " ", *unit);
}

}  // namespace

std::string FormatBytes(int64_t bytes) {
  if (bytes < 1000) return Cat(bytes, " B");
  return Scaled(static_cast<double>(bytes), {"B", "kB", "MB", "GB", "TB"});
}

std::string FormatSeconds(double seconds) {
  return Scaled(seconds * 1e6, {"us", "ms", "s"});
}

std::string FormatPercent(double part, double whole) {
  return Fixed(whole > 0 ? 100 * part / whole : 0, 1) + "%";
}

std::string Printable(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string printable;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < 0x20 || byte == 0x7f) {
      printable += Cat("\\x", kDigits[byte / 16], kDigits[byte % 16]);
    } else {
      printable += c;
    }
  }
  return printable;
}

}  // namespace ingot::inspect
