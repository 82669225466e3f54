# Builds for 64-bit Arm with Debian's cross libraries, and runs the programs under qemu-user.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER_TARGET aarch64-linux-gnu) # Only Clang needs telling.
set(CMAKE_CXX_FLAGS_INIT -Wno-psabi) # Notes on linking with code from before GCC 10.

# Without the library path, the loader would prefer a multiarch libc, which may be of another version.
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L /usr/aarch64-linux-gnu -E LD_LIBRARY_PATH=/usr/aarch64-linux-gnu/lib)
