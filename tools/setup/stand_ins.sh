# shellcheck shell=bash
# Lets Bazel 7 work with no route to its registry or to GitHub. Source this
# after environments.sh.
#
# Bazel's own @bazel_tools depends on the modules below. A C++ build loads
# almost nothing from them, and stand_ins/ supplies that little.

STAND_IN_MODULES=(apple_support buildozer platforms protobuf rules_cc rules_java
  rules_license rules_proto rules_python zlib)
STAND_IN_REPOSITORIES=(bazel_skylib rules_cc rules_python)

# Bazel's exit code for a failure on another machine.
REMOTE_FAILURE=32

# Usage: registry_is_unreachable WORKSPACE BAZEL ARGUMENT...
#
# Has Bazel resolve the modules and build nothing, so that the user's mirrors,
# proxies, caches and vendored files all count. That discards a server's
# analysis, so success is remembered for good, and failure for an hour.
registry_is_unreachable() {
  local workspace=$1 option argument command='' startup=("$2") flags=() digest record status=0
  shift 2
  while (($# > 0)) && [[ $1 != -- ]]; do
    option=$1 argument=("$1")
    shift
    if [[ $option =~ ^--(bazelrc|config|host_jvm_args|output_base|output_user_root|override_module|registry|vendor_dir)$ ]]; then
      argument+=("${1:-}")
      shift || true
    fi
    if [[ -z $command && $option == -* ]]; then
      startup+=("${argument[@]}")
    elif [[ -z $command ]]; then
      command=$option
    elif [[ $option =~ ^--(config|.*downloader_config|.*enable_bzlmod|override_module|registry|vendor_dir)(=|$) ]]; then
      flags+=("${argument[@]}")
    fi
  done
  [[ ! $command =~ ^(|clean|help|license|shutdown|version)$ ]] || return 1

  digest=$(sha256sum <<<"$workspace ${flags[*]}")
  record=$(ingot_home)/registry/${digest:0:12}
  [[ ! -f $record.reached ]] || return 1
  [[ -z $(find "$record.unreachable" -mmin -60 2>/dev/null) ]] || return 0

  "${startup[@]}" build --http_connector_attempts=2 "${flags[@]}" </dev/null &>/dev/null || status=$?
  mkdir -p "${record%/*}"
  case $status in
    0) touch "$record.reached" && return 1 ;;
    "$REMOTE_FAILURE") touch "$record.unreachable" ;;
    *) return 1 ;; # The user's command will show what is wrong.
  esac
}

write_stand_ins() {
  local staging=$1 final=$2 name
  cp -r "$INGOT_ROOT/tools/setup/stand_ins/." "$staging"
  mkdir "$staging/empty_registry"
  {
    echo "common --lockfile_mode=off"
    echo "common '--registry=file://${final// /%20}/empty_registry'"
    for name in "${STAND_IN_MODULES[@]}"; do
      mkdir -p "$staging/$name"
      echo "module(name = \"$name\")" >"$staging/$name/MODULE.bazel"
      touch "$staging/$name/BUILD.bazel"
      echo "common '--override_module=$name=$final/$name'"
    done
    for name in "${STAND_IN_REPOSITORIES[@]}"; do
      mkdir -p "$staging/$name"
      touch "$staging/$name/"{WORKSPACE,BUILD.bazel}
      echo "common '--override_repository=$name=$final/$name'"
    done
  } >"$staging/bazelrc"
}

# Prints the path of a bazelrc that puts the stand-ins in place.
stand_ins_bazelrc() {
  local digest folder staging
  digest=$(cd "$INGOT_ROOT/tools/setup" &&
    find stand_ins.sh stand_ins -type f | LC_ALL=C sort | xargs sha256sum | sha256sum)
  folder=$(ingot_home)/stand-ins/${digest:0:12}
  if [[ ! -d $folder ]]; then
    mkdir -p "${folder%/*}"
    staging=$(mktemp -d "$folder.XXXXXX")
    write_stand_ins "$staging" "$folder"
    # The rename fails only when another run got there first.
    mv -T "$staging" "$folder" 2>/dev/null || rm -rf "$staging"
  fi
  echo "$folder/bazelrc"
}
