# Installs the headers, the program and a relocatable CMake package.
include(CMakePackageConfigHelpers)
set(package_dir "${CMAKE_INSTALL_DATADIR}/cmake/maskattn")

install(DIRECTORY include/maskattn TYPE INCLUDE)
install(DIRECTORY src/ DESTINATION "${package_dir}/src") # Of maskattn::compiled, which each consumer builds.
install(FILES LICENSE TYPE DOC)

# One export per target, so that a consumer needs only the dependencies of the components it asks for.
install(TARGETS maskattn EXPORT maskattn-core INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(EXPORT maskattn-core NAMESPACE maskattn:: DESTINATION "${package_dir}")
foreach(component storage text io program cuda mpi nccl)
  if(TARGET maskattn_component_${component})
    install(TARGETS maskattn_component_${component} EXPORT maskattn-${component})
    install(EXPORT maskattn-${component} NAMESPACE maskattn:: DESTINATION "${package_dir}")
  endif()
endforeach()

configure_file(cmake/maskattn-config.cmake.in package/maskattn-config.cmake @ONLY)
write_basic_package_version_file(package/maskattn-config-version.cmake COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
install(FILES cmake/FindSentencePiece.cmake cmake/FindxxHash.cmake cmake/FindNCCL.cmake
              cmake/compiled.cmake cmake/consumer_flags.cmake
              "${PROJECT_BINARY_DIR}/package/maskattn-config.cmake"
              "${PROJECT_BINARY_DIR}/package/maskattn-config-version.cmake"
        DESTINATION "${package_dir}")

if(TARGET maskattn_program)
  # A downloaded oneTBB is installed in the same prefix; other libraries stay where they were found.
  set(origin "$<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>")
  set_target_properties(maskattn_program PROPERTIES
    INSTALL_RPATH "${origin}/../${CMAKE_INSTALL_LIBDIR}" INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS maskattn_program)
endif()
