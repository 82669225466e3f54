# Both programs share the masks, whose kernels are most of the time to compile.
add_library(maskattn_bench_masks OBJECT masks.cpp gallery.cpp fma_peak.cpp peak_bytes.cpp)
target_link_libraries(maskattn_bench_masks PUBLIC maskattn::maskattn ${maskattn_compiled_once})
target_include_directories(maskattn_bench_masks PRIVATE ../examples)

add_executable(maskattn_bench main.cpp attention.cpp kernels.cpp)
target_link_libraries(maskattn_bench PRIVATE maskattn_bench_masks benchmark::benchmark CLI11::CLI11)

add_executable(maskattn_bench_worker peers/worker.cpp)
target_link_libraries(maskattn_bench_worker PRIVATE maskattn_bench_masks maskattn::io)

add_executable(maskattn_operations operations/worker.cpp operations/element_wise.cpp operations/structured.cpp)
target_link_libraries(maskattn_operations PRIVATE maskattn::storage ${maskattn_compiled_once})

add_executable(maskattn_latency latency.cpp)
target_link_libraries(maskattn_latency PRIVATE maskattn::io CLI11::CLI11 ${maskattn_compiled_once})

add_executable(maskattn_context context.cpp)
target_link_libraries(maskattn_context PRIVATE maskattn::io CLI11::CLI11 ${maskattn_compiled_once})

# Only with oneDNN, which peers/install.sh provides. On x86 a second program has AVX2 alone, on both sides.
find_package(dnnl 3 CONFIG QUIET HINTS "${PROJECT_SOURCE_DIR}/build/peers/onednn")
if(dnnl_FOUND)
  # conda-forge's build needs a newer libstdc++ than the linker may see. The loader finds that beside it.
  target_link_options(DNNL::dnnl INTERFACE $<$<PLATFORM_ID:Linux>:LINKER:--allow-shlib-undefined>)
  add_executable(maskattn_products peers/products.cpp)
  target_link_libraries(maskattn_products PRIVATE maskattn::storage DNNL::dnnl)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    add_executable(maskattn_products_avx2 peers/products.cpp)
    target_link_libraries(maskattn_products_avx2 PRIVATE maskattn::storage DNNL::dnnl)
    target_compile_options(maskattn_products_avx2 PRIVATE -march=x86-64-v3)
  endif()
endif()

add_library(maskattn_one_call OBJECT one_call.cpp)
target_link_libraries(maskattn_one_call PRIVATE maskattn::maskattn ${maskattn_compiled_once})

add_test(NAME bench/every_mask COMMAND maskattn_bench --shape 2x3x70x8 --layout bhtd,bthd --benchmark_min_time=0.001)
add_test(NAME bench/gallery COMMAND maskattn_bench --mask gallery_swin,gallery_forget,gallery_sink --shape 1x2x1024x8
                                    --benchmark_min_time=0.001)
add_test(NAME bench/kernels COMMAND maskattn_bench --threads 1 --benchmark_filter=output_loss --benchmark_min_time=0.001)
add_test(NAME bench/latency COMMAND maskattn_latency --frames 100)
