# Every outside library: the parent project's target, else the system's package, else a pinned download.
include(FetchContent)

# Makes `target` exist. Of a download, HEADERS is the include folder. If LIBRARIES names targets, its own CMake project
# is configured with OPTIONS; otherwise it is taken as plain headers.
function(maskattn_dependency package target)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "MINIMUM;URL;SHA256;HEADERS" "LIBRARIES;OPTIONS")

  if(NOT TARGET ${target})
    # The version is checked afterwards, because no single request is accepted by both Eigen 3.4 and Eigen 5.
    find_package(${package} QUIET)
    if(${package}_VERSION AND ${package}_VERSION VERSION_LESS "${arg_MINIMUM}")
      message(FATAL_ERROR "maskattn needs ${package} ${arg_MINIMUM} or newer, but found ${${package}_VERSION}. "
                          "To download it instead, pass -DCMAKE_DISABLE_FIND_PACKAGE_${package}=ON")
    endif()
  endif()
  if(TARGET ${target})
    return()
  endif()

  message(STATUS "maskattn: ${package} is not installed, so it comes from ${arg_URL}")
  set_property(GLOBAL APPEND PROPERTY MASKATTN_DOWNLOADED ${package})
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW) # Lets the plain variables below override the project's option() calls.
  while(arg_OPTIONS)
    list(POP_FRONT arg_OPTIONS name value)
    set(${name} ${value})
  endwhile()
  if(NOT arg_LIBRARIES)
    set(headers_only SOURCE_SUBDIR do-not-configure)
  endif()
  FetchContent_Declare(${package} URL ${arg_URL} URL_HASH SHA256=${arg_SHA256} ${headers_only})
  FetchContent_MakeAvailable(${package})
  FetchContent_GetProperties(${package} SOURCE_DIR source)

  # Either way these are system headers, whose warnings are not ours.
  if(TARGET ${target})
    target_include_directories(${arg_LIBRARIES} SYSTEM INTERFACE "$<BUILD_INTERFACE:${source}/${arg_HEADERS}>")
  else()
    add_library(${target} INTERFACE IMPORTED)
    target_include_directories(${target} INTERFACE "${source}/${arg_HEADERS}")
    target_link_libraries(${target} INTERFACE ${arg_LIBRARIES})
  endif()
endfunction()

maskattn_dependency(Eigen3 Eigen3::Eigen MINIMUM 3.4
  URL https://gitlab.com/libeigen/eigen/-/archive/5.0.1/eigen-5.0.1.tar.gz
  SHA256 e9c326dc8c05cd1e044c71f30f1b2e34a6161a3b6ecf445d56b53ff1669e3dec
  HEADERS .)

if(MASKATTN_TBB)
  maskattn_dependency(TBB TBB::tbb MINIMUM 2021.5
    URL https://github.com/uxlfoundation/oneTBB/archive/refs/tags/v2022.1.0.tar.gz
    SHA256 ed067603ece0dc832d2881ba5c516625ac2522c665d95f767ef6304e34f961b5
    HEADERS include
    LIBRARIES tbb
    OPTIONS TBB_TEST OFF TBB_STRICT OFF TBBMALLOC_BUILD OFF)
endif()

if("text" IN_LIST maskattn_components)
  maskattn_dependency(SentencePiece SentencePiece::SentencePiece
    URL https://github.com/google/sentencepiece/archive/refs/tags/v0.2.1.tar.gz
    SHA256 c1a59e9259c9653ad0ade653dadff074cd31f0a6ff2a11316f67bee4189a8f1b
    HEADERS src
    LIBRARIES sentencepiece_train-static sentencepiece-static
    OPTIONS SPM_ENABLE_SHARED OFF SPM_ENABLE_TCMALLOC OFF)
  maskattn_dependency(ZLIB ZLIB::ZLIB
    URL https://github.com/madler/zlib/releases/download/v1.3.1/zlib-1.3.1.tar.gz
    SHA256 9a93b2b7dfdac77ceba5a558a580e74667dd6fede4585b91eefb60f03b72df23
    HEADERS .
    LIBRARIES zlibstatic
    OPTIONS ZLIB_BUILD_EXAMPLES OFF)
  if(NOT (TARGET ICU::i18n AND TARGET ICU::uc AND TARGET ICU::data))
    find_package(ICU 66 QUIET COMPONENTS i18n uc data)
    if(NOT ICU_FOUND)
      message(FATAL_ERROR "maskattn's text component needs ICU 66 or newer, which has no CMake project to download. "
                          "Install it (libicu-dev on Debian, libicu-devel on Fedora, icu4c in Homebrew), and pass "
                          "-DICU_ROOT=DIR if it is not found. -DMASKATTN_COMPONENTS=OFF builds the core without it")
    endif()
  endif()
endif()

if("storage" IN_LIST maskattn_components)
  maskattn_dependency(nlohmann_json nlohmann_json::nlohmann_json MINIMUM 3.10
    URL https://github.com/nlohmann/json/releases/download/v3.11.3/json.tar.xz
    SHA256 d6c65aca6b1ed68e7a182f4757257b107ae403032760ed6ef121c9d55e81757d
    HEADERS include)
  maskattn_dependency(xxHash xxHash::headers
    URL https://github.com/Cyan4973/xxHash/archive/refs/tags/v0.8.3.tar.gz
    SHA256 aae608dfe8213dfd05d909a57718ef82f30722c392344583d3f39050c7f29a80
    HEADERS .)
endif()

if("program" IN_LIST maskattn_components)
  maskattn_dependency(CLI11 CLI11::CLI11 MINIMUM 2.1
    URL https://github.com/CLIUtils/CLI11/archive/refs/tags/v2.5.0.tar.gz
    SHA256 17e02b4cddc2fa348e5dbdbb582c59a3486fa2b2433e70a0c3bacb871334fd55
    HEADERS include)
endif()

if(MASKATTN_BUILD_TESTS)
  maskattn_dependency(doctest doctest::doctest MINIMUM 2.4.8
    URL https://github.com/doctest/doctest/archive/refs/tags/v2.4.12.tar.gz
    SHA256 73381c7aa4dee704bd935609668cf41880ea7f19fa0504a200e13b74999c2d70
    HEADERS .)
endif()

if(MASKATTN_BUILD_BENCH AND MASKATTN_BUILD_PROGRAM)
  maskattn_dependency(benchmark benchmark::benchmark
    URL https://github.com/google/benchmark/archive/refs/tags/v1.9.1.tar.gz
    SHA256 32131c08ee31eeff2c8968d7e874f3cb648034377dfc32a4c377fa8796d84981
    HEADERS include
    LIBRARIES benchmark
    OPTIONS BENCHMARK_ENABLE_TESTING OFF BENCHMARK_ENABLE_INSTALL OFF BENCHMARK_ENABLE_WERROR OFF)
endif()
