# Both programs share the masks, whose kernels are most of the time to compile.
add_library(maskattn_bench_masks OBJECT masks.cpp peak_bytes.cpp)
target_link_libraries(maskattn_bench_masks PUBLIC maskattn::maskattn)

add_executable(maskattn_bench main.cpp attention.cpp fma_peak.cpp kernels.cpp)
target_link_libraries(maskattn_bench PRIVATE maskattn_bench_masks benchmark::benchmark CLI11::CLI11)

add_executable(maskattn_bench_worker peers/worker.cpp)
target_link_libraries(maskattn_bench_worker PRIVATE maskattn_bench_masks maskattn::io)

add_executable(maskattn_latency latency.cpp)
target_link_libraries(maskattn_latency PRIVATE maskattn::io CLI11::CLI11)

add_library(maskattn_one_call OBJECT one_call.cpp)
target_link_libraries(maskattn_one_call PRIVATE maskattn::maskattn)

add_test(NAME bench/every_mask COMMAND maskattn_bench --shape 2x3x70x8 --layout bhtd,bthd --benchmark_min_time=0.001)
add_test(NAME bench/kernels COMMAND maskattn_bench --threads 1 --benchmark_filter=output_loss --benchmark_min_time=0.001)
add_test(NAME bench/latency COMMAND maskattn_latency --frames 100)
