// What compilers spell differently.
#pragma once

// ANY_CALLER marks a template that host code instantiates with host functions and kernels with their own.
#if defined(__CUDACC__)
#define MASKATTN_HOST_DEVICE __host__ __device__
#define MASKATTN_ANY_CALLER _Pragma("nv_exec_check_disable")
#else
#define MASKATTN_HOST_DEVICE
#define MASKATTN_ANY_CALLER
#endif

// For code in a kernel's inner loop. An expression is a deep tree of tiny calls, and one that stays a call spills
// every vector register.
#if defined(__GNUC__)
#define MASKATTN_INLINE MASKATTN_HOST_DEVICE __attribute__((always_inline)) inline
#elif defined(_MSC_VER)
#define MASKATTN_INLINE MASKATTN_HOST_DEVICE __forceinline
#else
#define MASKATTN_INLINE MASKATTN_HOST_DEVICE inline
#endif

// For a kernel's loop whose body is made of lambdas, which -O2 would otherwise leave as calls.
#if defined(__GNUC__)
#define MASKATTN_FLATTEN __attribute__((flatten))
#else
#define MASKATTN_FLATTEN
#endif

// Unrolls a loop of constant length, so that the array it walks lives in registers at -O2 too. Skip the rest of such a
// loop with `continue`, since Clang may refuse to unroll one that has a `break`. ROLLED keeps a loop as it is, where
// nvcc would unroll it into more code than the instruction cache holds.
#if defined(__CUDA_ARCH__) || (defined(__clang__) && !defined(__CUDACC__))
#define MASKATTN_UNROLL _Pragma("unroll")
#elif defined(__GNUC__) && !defined(__CUDACC__)
#define MASKATTN_UNROLL _Pragma("GCC unroll 16")
#else
#define MASKATTN_UNROLL
#endif
#if defined(__CUDA_ARCH__)
#define MASKATTN_ROLLED _Pragma("unroll 1")
#else
#define MASKATTN_ROLLED
#endif

#if defined(__SANITIZE_ADDRESS__)
#define MASKATTN_ADDRESS_SANITIZER
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define MASKATTN_ADDRESS_SANITIZER
#endif
#endif
