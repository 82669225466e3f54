// The three ways to compile the same headers. docs/building.md explains them.
//
//   by default                 header-only: each file compiles what it uses
//   MASKATTN_COMPILED          what is the same for every user is only declared, and comes from a library
//   MASKATTN_IMPLEMENTATION    this one file is that library
#pragma once

// MASKATTN_API marks a function that is no template and is compiled once. Its definition is in a header that ends in
// _impl.hpp, which is included only where MASKATTN_DEFINES is 1.
//
// MASKATTN_INSTANTIATE applies one of the lists of templates in compiled/ to a backend.
#if defined(MASKATTN_IMPLEMENTATION)
#define MASKATTN_API
#define MASKATTN_DEFINES 1
#define MASKATTN_INSTANTIATE(LIST, ...) LIST(template, __VA_ARGS__)
#elif defined(MASKATTN_COMPILED)
#define MASKATTN_API
#define MASKATTN_DEFINES 0
#define MASKATTN_INSTANTIATE(LIST, ...) LIST(extern template, __VA_ARGS__)
#else
#define MASKATTN_API inline
#define MASKATTN_DEFINES 1
#define MASKATTN_INSTANTIATE(LIST, ...)
#endif

// Declares a function template's instance, which must not be overloaded, without repeating its signature.
#define MASKATTN_FUNCTION(...) decltype(__VA_ARGS__) __VA_ARGS__
