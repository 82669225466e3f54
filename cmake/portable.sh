#!/usr/bin/env bash
# Tests on other compilers, versions of Eigen, instruction sets, standard libraries and systems. Runs on x86-64 Linux.
set -euo pipefail
cd "$(dirname "$0")/.."
source cmake/bootstrap.sh

# With the two presets, these cover each compiler with each Eigen, and every instruction set. The slowest goes first.
configurations=(gcc-eigen3-neon gcc-eigen5-sse2 gcc-eigen3-avx512 clang-eigen5-avx2 clang-libc++ gcc-mingw)
root=$PWD/build/portable

have() { command -v "$1" >/dev/null; }

find_clang() {
  local name
  for name in clang++-{16..25} clang++; do
    have "$name" && (($("$name" -dumpversion | cut -d. -f1) >= 16)) && echo "$name" && return
  done
  return 1
}

fetch_eigen5() {
  local tool
  for tool in micromamba mamba conda; do
    if [[ ! -d $root/eigen5/include/eigen3 ]] && have "$tool"; then
      "$tool" create -q -y -p "$root/eigen5" --override-channels -c conda-forge --no-deps eigen=5.0.1
    fi
  done
  [[ -d $root/eigen5/include/eigen3 ]]
}

# Unpacked, with package lists of its own: installing it would tie the system's libraries to their arm64 versions.
fetch_arm_tbb() (
  [[ ! -d $root/arm64 ]] || exit 0
  work=$(mktemp -d) || exit
  trap 'rm -rf "$work"' EXIT
  apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::State::status=/dev/null
    -o Dir::State::Lists="$work/lists" -o Dir::Cache="$work")
  cd "$work" && mkdir -p lists/partial || exit
  ((EUID != 0)) || chown _apt . # Root's apt downloads as this user.
  "${apt[@]}" update || echo "Going on with the package lists at hand" >&2
  "${apt[@]}" download libtbb-dev libtbb12 libtbbmalloc2 libtbbbind-2-5 || exit
  for package in *.deb; do dpkg-deb -x "$package" arm64 || exit; done
  mv arm64 "$root"
)

# Gets what a configuration needs. If it cannot, it sets `reason` and fails.
provide() {
  reason="it needs x86-64 Linux"
  [[ $(uname -sm) == "Linux x86_64" ]] || return
  reason="it needs Clang 16 or newer"
  [[ $1 != clang-* ]] || find_clang >/dev/null || return
  reason="it needs Eigen 5, from micromamba, mamba or conda, or installed in build/portable/eigen5"
  [[ $1 != *-eigen5-* ]] || fetch_eigen5 || return
  reason="it needs libc++ for its Clang"
  [[ $1 != *-libc++ ]] || install_missing libc++{,abi}-"$("$(find_clang)" -dumpversion | cut -d. -f1)"-dev || return
  reason="it needs the package g++-mingw-w64-x86-64-posix"
  [[ $1 != *-mingw ]] || install_missing g++-mingw-w64-x86-64-posix || return
  [[ $1 == *-neon ]] || return 0
  reason="it needs the packages g++-aarch64-linux-gnu and qemu-user"
  install_missing g++-aarch64-linux-gnu qemu-user || return
  reason="it needs oneTBB for arm64, which apt could not download"
  fetch_arm_tbb
}

processor_has() {
  local flag
  for flag; do grep -qw "$flag" /proc/cpuinfo || return; done
}

# Each run_ function builds and tests one configuration. Unless that fails, it leaves a line in the file `result`.
run_core() {
  local build=$root/$1 options
  case $1 in
    clang-libc++) options=(-DCMAKE_CXX_COMPILER="$(find_clang)" -DCMAKE_CXX_FLAGS=-stdlib=libc++ -DCLAIM=_LIBCPP_VERSION) ;;
    gcc-mingw) options=(--toolchain "$PWD/cmake/mingw.cmake" -DCLAIM=__MINGW64__) ;;
  esac
  cmake -S tests/portable/core -B "$build" -G Ninja --log-level=WARNING "${options[@]}" -DMASKATTN_WERROR=ON
  if [[ $1 == *-mingw ]] && ! have wine; then
    cmake --build "$build" --parallel "$jobs_each" --target cases # MinGW's linker would double the time.
    echo "skipped: it compiled in $SECONDS s, but running it needs Wine" >"$build/result"
  else
    cmake --build "$build" --parallel "$jobs_each"
    WINEPREFIX=$build/wine WINEDEBUG=-all ctest --test-dir "$build" --output-on-failure --no-tests=error --timeout 1200
    echo "passed in $SECONDS s" >"$build/result"
  fi
}

run_kernels() {
  local compiler eigen isa cxx claims arch width needs=() options=() build=$root/$1
  IFS=- read -r compiler eigen isa <<<"$1"
  case $compiler in
    gcc) cxx=g++ claims="!defined(__clang__)" ;;
    clang) cxx=$(find_clang) claims="defined(__clang__)" ;;
  esac
  case $eigen in
    eigen3) claims+=" && EIGEN_WORLD_VERSION == 3 && EIGEN_MAJOR_VERSION == 4" ;;
    eigen5) claims+=" && EIGEN_MAJOR_VERSION == 5" options+=(-DEigen3_ROOT="$root/eigen5") ;;
  esac
  claims+=" && defined(EIGEN_VECTORIZE_${isa^^})"
  case $isa in
    sse2) arch=x86-64 width=4 claims+=" && !defined(__SSE3__)" ;;
    avx2) arch=x86-64-v3 width=8 needs=(avx2 fma bmi2) ;;
    avx512) arch=x86-64-v4 width=16 needs=(avx512{f,bw,cd,dq,vl}) ;;
    neon)
      arch=armv8.2-a+dotprod width=4 claims+=" && MASKATTN_INT8"
      [[ $compiler == clang ]] || cxx=aarch64-linux-gnu-g++
      options+=(--toolchain "$PWD/cmake/aarch64.cmake" -DTBB_ROOT="$root/arm64/usr")
      ;;
  esac

  cmake -S tests/portable -B "$build" -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER="$cxx" "${options[@]}" \
    -DCMAKE_CXX_FLAGS_RELEASE="-O2 -DNDEBUG" -DMASKATTN_ARCH="$arch" -DMASKATTN_WERROR=ON \
    -DCLAIMS="$claims" -DWIDTH="$width"
  cmake --build "$build" --parallel "$jobs_each"
  if processor_has "${needs[@]}"; then
    ctest --test-dir "$build" --parallel "$jobs_each" --output-on-failure --no-tests=error --timeout 1200
    echo "passed in $SECONDS s" >"$build/result"
  else
    echo "skipped: it compiled in $SECONDS s, but this processor cannot run it" >"$build/result"
  fi
}

(($# == 0)) || configurations=("$@")
for name in "${configurations[@]}"; do
  if [[ ! $name =~ ^((gcc|clang)-eigen[35]-(sse2|avx2|avx512|neon)|clang-libc\+\+|gcc-mingw)$ ]]; then
    echo "usage: $0 [{gcc,clang}-{eigen3,eigen5}-{sse2,avx2,avx512,neon} | clang-libc++ | gcc-mingw]..." >&2
    exit 2
  fi
done
prepare_system

# One file takes most of a configuration's time, so the configurations run side by side.
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(job_count)}
jobs_each=$((jobs > ${#configurations[@]} ? jobs / ${#configurations[@]} : 1))
for name in "${configurations[@]}"; do
  mkdir -p "$root/$name"
  : >"$root/$name/log"
  echo "FAILED" >"$root/$name/result"
  if provide "$name"; then
    while (($(jobs -pr | wc -l) >= jobs)); do wait -n || true; done
    echo "Building $name, with its log in build/portable/$name/log"
    [[ $name == *-eigen* ]] && run=run_kernels || run=run_core
    (SECONDS=0 && "$run" "$name") &>"$root/$name/log" &
  else
    echo "skipped: $reason" >"$root/$name/result"
  fi
done
wait

declare -A count=([passed]=0 [FAILED]=0 [skipped:]=0)
for name in "${configurations[@]}"; do
  read -r outcome details <"$root/$name/result"
  [[ $outcome != FAILED ]] || cat "$root/$name/log"
  echo "$name $outcome $details"
  count[$outcome]=$((count[$outcome] + 1))
done
echo "${count[passed]} passed, ${count[FAILED]} failed, ${count[skipped:]} skipped"
((count[FAILED] == 0))
