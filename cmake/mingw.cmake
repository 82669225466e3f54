# Builds for 64-bit Windows with Debian's MinGW-w64, and runs the programs under Wine.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(CMAKE_CXX_COMPILER x86_64-w64-mingw32-g++-posix) # The win32 variant of GCC 12 has no std::mutex.
set(CMAKE_CROSSCOMPILING_EMULATOR wine)
set(CMAKE_EXE_LINKER_FLAGS_INIT -static)

# A model has more inline functions than a plain object file has sections. And GCC aligns the stack of Windows to
# 16 bytes only, but spills AVX registers to it as if it were aligned to 32.
set(CMAKE_CXX_FLAGS_INIT "-Wa,-mbig-obj -Wa,-muse-unaligned-vector-move")
