// Compiled twice into one program, with different flags and targets. Each copy must get its own `build_info()`.
#include <maskattn/backend/build_info.hpp>

maskattn::BuildInfo other_info();

#if defined(OTHER)
maskattn::BuildInfo other_info() { return maskattn::build_info(); }
#else
int main() {
  const maskattn::BuildInfo own = maskattn::build_info();
  const maskattn::BuildInfo other = other_info();
#if defined(__x86_64__)
  if (own.simd != "baseline" || other.simd != "sse4") return 1;
#endif
  return own.components == "core" && other.components == "core storage" ? 0 : 2;
}
#endif
