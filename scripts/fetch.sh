# shellcheck shell=bash
# Functions that put programs under .tools/ without root. Source this from the repository's root.
# Callers test their results, which turns off "set -e", so each step is checked by hand.

tools=$PWD/.tools

# runs PROGRAM succeeds if the program is there, and so are its libraries.
runs() {
  "$1" --version >/dev/null 2>&1
}

# unpack_debs ROOT PACKAGE... unpacks Debian packages under ROOT, with the dependencies that this
# system lacks. It keeps package lists of its own, since the system's may be stale or absent.
unpack_debs() (
  root=$1
  shift
  command -v apt-get >/dev/null && command -v dpkg >/dev/null || exit
  echo "Unpacking Debian's $* into $root" >&2

  work=$(mktemp -d) || exit
  trap 'rm -rf "$work"' EXIT
  cd "$work" && mkdir -p lists/partial cache/archives/partial || exit
  # The hooks are cleared because they maintain the system's caches, not ours.
  cat >apt.conf <<CONF
Dir::State::lists "$work/lists";
Dir::Cache "$work/cache";
Debug::NoLocking "true";
APT::Sandbox::User "$(id -un)";
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
CONF
  # One broken source fails the update, though the others may have all that we need.
  apt-get -c apt.conf -qq update >&2 || true
  plan=$(apt-get -c apt.conf --simulate --no-install-recommends install "$@") || exit
  # The C library has to match the system's loader, so it is never ours to supply.
  packages=$({
    printf '%s\n' "$@"
    awk '$1 == "Inst" && $2 !~ /^libc(6|-)/ { print $2 }' <<<"$plan"
  } | sort -u)
  xargs apt-get -c apt.conf -qq download <<<"$packages" >&2 || exit

  rm -rf "$root" && mkdir -p "$root" || exit
  for deb in ./*.deb; do
    dpkg -x "$deb" "$root" || exit
  done
)

# library_path ROOT prints the LD_LIBRARY_PATH for programs unpacked under ROOT.
library_path() {
  local triplet
  triplet=$(uname -m)-linux-gnu
  echo "$1/usr/lib/$triplet:$1/lib/$triplet:$1/usr/lib"
}

# install_conda PREFIX SPEC installs a conda-forge package under PREFIX.
install_conda() {
  local client
  client=$(command -v micromamba || command -v mamba || command -v conda) || return
  echo "Installing conda-forge's $2 into $1" >&2
  rm -rf "$1"
  "$client" create --quiet --yes --prefix "$1" --override-channels --channel conda-forge "$2" >&2
}

# write_wrapper NAME [VARIABLE=VALUE...] COMMAND... writes .tools/bin/NAME, and checks that it runs.
# The wrapper execs, so that a signal sent to its process id reaches the program.
write_wrapper() {
  local wrapper=$tools/bin/$1
  shift
  mkdir -p "$tools/bin" &&
    printf '#!/usr/bin/env bash\nexec env %s"$@"\n' "$(printf '%q ' "$@")" >"$wrapper" &&
    chmod +x "$wrapper" &&
    runs "$wrapper"
}

# from_debian PROGRAM PACKAGE... provides .tools/bin/PROGRAM from Debian packages.
from_debian() {
  local program=$1 root=$tools/debian/$1
  shift
  unpack_debs "$root" "$@" &&
    write_wrapper "$program" "LD_LIBRARY_PATH=$(library_path "$root")" "$root/usr/bin/$program"
}

# from_conda PROGRAM SPEC provides .tools/bin/PROGRAM from conda-forge.
from_conda() {
  local prefix=$tools/conda/$1
  install_conda "$prefix" "$2" && write_wrapper "$1" "$prefix/bin/$1"
}

# give_up PROGRAM FORMULA ends the script with advice on installing a program by hand.
give_up() {
  echo "Could not fetch $1. Install it on PATH (with Homebrew: brew install $2) and try again." >&2
  exit 1
}
