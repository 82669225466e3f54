# maskattn::compiled: what is the same for every user, as a static library. It is built in the project that links it,
# with that project's compiler and instruction set, so the installed package has this file and the sources too.
set(MASKATTN_COMPILED_FLAGS -O2 CACHE STRING "Optimises maskattn::compiled in a build type that does not optimise")

# Defines the target from the sources in `folder`, or adds the components that have been found since the last call.
function(maskattn_add_compiled folder)
  if(NOT TARGET maskattn_compiled)
    add_library(maskattn_compiled STATIC EXCLUDE_FROM_ALL)
    # Imported rather than an alias, so that a library which links it can be exported.
    add_library(maskattn::compiled INTERFACE IMPORTED GLOBAL)
    target_link_libraries(maskattn::compiled INTERFACE maskattn_compiled)
    separate_arguments(flags NATIVE_COMMAND "${MASKATTN_COMPILED_FLAGS}")
    target_compile_definitions(maskattn_compiled PUBLIC MASKATTN_COMPILED)
    target_compile_options(maskattn_compiled PRIVATE
      "$<$<NOT:$<CONFIG:Release,RelWithDebInfo,MinSizeRel>>:${flags}>")
    # As one file, the parts would see each other's templates only after their use.
    set_target_properties(maskattn_compiled PROPERTIES POSITION_INDEPENDENT_CODE ON UNITY_BUILD OFF)
  endif()

  # The slowest parts come first.
  set(parts_of_program program)
  set(parts_of_io runs any_model)
  set(parts_of_maskattn checks sublayers models operations layers kernels)
  get_target_property(linked maskattn_compiled LINK_LIBRARIES)
  foreach(component program io text storage maskattn)
    if(TARGET maskattn::${component} AND NOT maskattn::${component} IN_LIST linked)
      target_link_libraries(maskattn_compiled PUBLIC maskattn::${component})
      foreach(part IN LISTS parts_of_${component})
        target_sources(maskattn_compiled PRIVATE "${folder}/${part}.cpp")
      endforeach()
    endif()
  endforeach()
endfunction()
