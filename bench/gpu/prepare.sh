#!/usr/bin/env bash
# Unpacks Eigen, oneTBB and doctest into build/offline/, for run.py on a machine that has neither them nor a network.
set -euo pipefail
cd "$(dirname "$0")/../.."

command -v apt-get >/dev/null || { echo "This needs Debian or Ubuntu" >&2 && exit 1; }
downloads=$(mktemp -d)
trap 'rm -rf "$downloads"' EXIT

# oneTBB's CMake package insists on all of its libraries, whose packages differ between releases.
mapfile -t tbb < <(apt-cache depends --recurse --important libtbb-dev | grep '^libtbb')
((${#tbb[@]} > 0)) || { echo "apt does not know libtbb-dev; run apt-get update" >&2 && exit 1; }
(cd "$downloads" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" libeigen3-dev doctest-dev "${tbb[@]}")

rm -rf build/offline
mkdir -p build/offline
for package in "$downloads"/*.deb; do dpkg-deb --extract "$package" build/offline; done
echo "Take build/offline along with the sources: $(du -sm build/offline | cut -f1) MiB"
