add_executable(maskattn_bench_cuda main.cu attention.cu train.cu)
target_link_libraries(maskattn_bench_cuda PRIVATE maskattn::cuda)

add_test(NAME bench/cuda_usage COMMAND maskattn_bench_cuda attention --mask none)
set_tests_properties(bench/cuda_usage PROPERTIES PASS_REGULAR_EXPRESSION "--mask is none, but must be dman")
