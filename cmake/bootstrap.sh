#!/usr/bin/env bash
# From a fresh clone to a running demo or passing tests, installing what is missing on Debian and Ubuntu.
set -euo pipefail

packages=(g++ cmake ninja-build libeigen3-dev libtbb-dev libsentencepiece-dev libicu-dev nlohmann-json3-dev
  libxxhash-dev zlib1g-dev libcli11-dev libopenmpi-dev openmpi-bin libdlpack-dev doctest-dev libbenchmark-dev)

# Installs those of the given Debian packages that are absent.
install_missing() {
  local package missing=() as_root=(env DEBIAN_FRONTEND=noninteractive)
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}" >&2
  ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
  "${as_root[@]}" apt-get update -qq || echo "Going on with the package lists at hand" >&2
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

prepare_system() {
  if [[ -f /etc/debian_version ]]; then
    install_missing "${packages[@]}"
    return
  fi
  cat >&2 <<EOF
maskattn needs a C++20 compiler, CMake 3.22, Ninja and ICU. It uses Eigen, oneTBB, SentencePiece, zlib,
nlohmann/json, xxHash, CLI11, doctest and Google Benchmark, and downloads those that are not installed. It uses MPI and
DLPack if they are there. Debian's names for all of these:
  ${packages[*]}
EOF
  local compiler=${CXX:-c++} tool
  for tool in "${compiler%% *}" cmake ninja; do
    command -v "$tool" >/dev/null || { echo "$tool is not installed" >&2 && exit 1; }
  done
}

# One job per core, as far as the memory (a container's limit included) gives each 1.5 GiB.
job_count() {
  local cores bytes limit
  cores=$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)
  bytes=$(awk '/^MemAvailable:/ { printf "%.0f", $2 * 1024 }' /proc/meminfo 2>/dev/null || sysctl -n hw.memsize)
  limit=$(cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes 2>/dev/null || true)
  if [[ $limit =~ ^[0-9]+$ ]] && ((limit < bytes)); then bytes=$limit; fi
  local fit=$((bytes / (1536 * 1024 * 1024)))
  echo $((fit < 1 ? 1 : fit < cores ? fit : cores))
}

main() {
  local action=${1:-}
  if [[ $action != demo && $action != test ]]; then
    echo "usage: $0 demo|test [CMAKE_OPTION...]" >&2
    exit 2
  fi
  cd "$(dirname "$0")/.."
  prepare_system
  local jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(job_count)}
  cmake --preset release "${@:2}"
  if [[ $action == demo ]]; then
    cmake --build --preset release --parallel "$jobs" --target maskattn_program
    build/release/bin/maskattn demo
  else
    cmake --build --preset release --parallel "$jobs"
    ctest --preset release --parallel "$jobs"
  fi
}

# Sourcing this file only defines its functions.
if [[ ${BASH_SOURCE[0]} == "$0" ]]; then main "$@"; fi
