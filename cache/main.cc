// The command line of `ingot cache`, and of the daemon that clients start.
#include <CLI/CLI.hpp>
#include <cstdio>
#include <exception>
#include <string>

#include "cache/commands.h"
#include "cache/error.h"
#include "cache/settings.h"

namespace ingot::cache {
namespace {

struct Flags {
  Settings settings;
  bool json = false;
  std::string max_size;
  int idle_seconds = 900;
  bool detach = false;
  std::string listen = "127.0.0.1:8080";
  std::string max_blob_size = "4G";
  ServeOptions serve;
};

void DeclareServeFlags(CLI::App& serve, Flags& flags) {
  const auto add_file = [&](const char* name, std::string& path,
                            const char* help) {
    return serve.add_option(name, path, help)->type_name("FILE");
  };
  serve.add_option("--listen", flags.listen, "Port 0 picks a free one")
      ->type_name("HOST:PORT")
      ->capture_default_str();
  serve
      .add_option("--max-blob-size", flags.max_blob_size, "The largest upload")
      ->type_name("SIZE")
      ->capture_default_str();
  AccessOptions& access = flags.serve.access;
  add_file("--read-credentials", access.read_credentials,
           "Who may read: user:password, or a token, on each line");
  CLI::Option* writers =
      add_file("--write-credentials", access.write_credentials,
               "Who may read and write, likewise");
  serve
      .add_flag("--allow-anonymous-writes", access.allow_anonymous_writes,
                "Let anyone store code that the cache's users will run")
      ->excludes(writers);
  HttpOptions& http = flags.serve.http;
  CLI::Option* certificate =
      add_file("--tls-cert", http.tls_certificate, "A PEM certificate chain");
  certificate->needs(
      add_file("--tls-key", http.tls_key, "Its key")->needs(certificate));
}

void DeclareCommands(CLI::App& app, Flags& flags) {
  const auto add = [&](const char* name, const char* help) {
    CLI::App* command = app.add_subcommand(name, help);
    command
        ->add_option("--cache,--dir", flags.settings.directory,
                     "The cache's folder, if not the user's own")
        ->type_name("DIR");
    return command;
  };
  add("stats", "Print the cache's size and lifetime counters")
      ->add_flag("--json", flags.json, "As one JSON object");
  CLI::App* gc = add("gc", "Evict down to the size limit, and compact");
  add("verify", "Check every entry, and remove the damaged ones");
  add("clear", "Remove every entry");
  app.add_subcommand("explain", "Say why a build missed, from two reports");
  add("flush", "Wait for the uploads to remote caches");
  add("stop", "Stop the daemon or server that has the folder open");
  CLI::App* serve = add("serve", "Serve Bazel's HTTP cache protocol");
  for (CLI::App* command : {gc, serve}) {
    command
        ->add_option("--max-size", flags.max_size,
                     "Set the size limit, such as 20G; the folder keeps it")
        ->type_name("SIZE");
  }
  DeclareServeFlags(*serve, flags);
  CLI::App* daemon = add("daemon", "Run the daemon that builds start");
  daemon->add_flag("--detach", flags.detach, "Go on in the background");
  daemon
      ->add_option("--idle-seconds", flags.idle_seconds, "Exit when this idle")
      ->capture_default_str();
  app.require_subcommand(0, 1);
}

int Run(const std::string& command, Flags& flags) {
  if (command == "explain") throw Error("run this through the ingot command");
  const std::string directory = Resolve(flags.settings).directory;
  const uint64_t max_bytes =
      flags.max_size.empty() ? 0 : ParseByteCount(flags.max_size);
  if (command == "verify") return Verify(directory) ? 0 : 1;
  if (command == "stats") {
    PrintStats(directory, flags.json);
  } else if (command == "gc") {
    Collect(directory, max_bytes);
  } else if (command == "clear") {
    Clear(directory);
  } else if (command == "flush") {
    Flush(directory);
  } else if (command == "stop") {
    Stop(directory);
  } else if (command == "daemon") {
    RunDaemon(directory, std::chrono::seconds(flags.idle_seconds),
              flags.detach);
  } else {
    flags.serve.max_bytes = max_bytes;
    flags.serve.http.address = ParseListenAddress(flags.listen);
    flags.serve.http.max_blob_bytes = ParseByteCount(flags.max_blob_size);
    Serve(directory, flags.serve);
  }
  return 0;
}

int Main(int argc, char** argv) {
  Flags flags;
  CLI::App app("Look after the kernel cache, or serve one to a team.",
               "ingot cache");
  DeclareCommands(app, flags);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  if (app.get_subcommands().empty()) {
    std::fputs(app.help().c_str(), stderr);
    return 2;
  }
  return Run(app.get_subcommands()[0]->get_name(), flags);
}

}  // namespace
}  // namespace ingot::cache

int main(int argc, char** argv) {
  try {
    return ingot::cache::Main(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "ingot cache: %s\n", error.what());
    return 1;
  }
}
