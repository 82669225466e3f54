# The header-only targets: the core, and each component with the outside library that it adds.
add_library(maskattn INTERFACE)
add_library(maskattn::maskattn ALIAS maskattn)
target_compile_features(maskattn INTERFACE cxx_std_20)
target_include_directories(maskattn INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
target_link_libraries(maskattn INTERFACE Eigen3::Eigen)

# The installed package leaves this choice to each consumer, in maskattn-config.cmake.
if(MASKATTN_TBB)
  target_link_libraries(maskattn INTERFACE "$<BUILD_INTERFACE:TBB::tbb>")
else()
  target_compile_definitions(maskattn INTERFACE "$<BUILD_INTERFACE:MASKATTN_NO_TBB>")
endif()

# Defines maskattn::<name>, which links the remaining arguments. Its macro is for build_info().
function(maskattn_component name)
  add_library(maskattn_component_${name} INTERFACE)
  add_library(maskattn::${name} ALIAS maskattn_component_${name})
  set_target_properties(maskattn_component_${name} PROPERTIES EXPORT_NAME ${name})
  string(TOUPPER MASKATTN_HAS_${name} macro)
  target_compile_definitions(maskattn_component_${name} INTERFACE ${macro})
  target_link_libraries(maskattn_component_${name} INTERFACE ${ARGN})
endfunction()

if("storage" IN_LIST maskattn_components)
  maskattn_component(storage maskattn::maskattn nlohmann_json::nlohmann_json xxHash::headers)
endif()
if("text" IN_LIST maskattn_components)
  maskattn_component(text maskattn::maskattn SentencePiece::SentencePiece ZLIB::ZLIB
                     ICU::i18n ICU::uc ICU::data ${CMAKE_DL_LIBS}) # In the order that a static ICU needs.
endif()
if("io" IN_LIST maskattn_components)
  maskattn_component(io maskattn::storage maskattn::text)
endif()
if("program" IN_LIST maskattn_components)
  maskattn_component(program maskattn::io CLI11::CLI11)
endif()
