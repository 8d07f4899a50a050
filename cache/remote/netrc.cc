#include "cache/remote/netrc.h"

#include <strings.h>

#include <iomanip>
#include <sstream>

namespace ingot::cache {

std::string FindInNetrc(const std::string& text, const std::string& host) {
  std::istringstream input(text);
  bool found = false;
  std::string login;
  std::string password;
  for (std::string word, value; input >> word;) {
    if (word.starts_with('#')) {
      std::getline(input, value);
    } else if (word == "macdef") {  // Its body ends at an empty line.
      std::getline(input, value);
      while (std::getline(input, value) && !value.empty() && value != "\r")
        continue;
    } else if (found && (word == "machine" || word == "default")) {
      break;
    } else if (word != "default" && input >> std::quoted(value)) {
      if (word == "machine")
        found = strcasecmp(value.c_str(), host.c_str()) == 0;
      if (found && word == "login") login = value;
      if (found && word == "password") password = value;
    }
  }
  return login.empty() && password.empty() ? "" : login + ":" + password;
}

}  // namespace ingot::cache
