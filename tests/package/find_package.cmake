# The installed package, with its components and without.
include("${CMAKE_CURRENT_LIST_DIR}/common.cmake")

install_from("${BUILD_DIR}")
run("${work}/moved/bin/maskattn" --version)

# storage needs no SentencePiece, and the core no oneTBB if it is told so. What is missing is named.
set(consumer ${configure} -S "${here}" -B lacking -DMETHOD=find_package)
run_for(1 ${consumer} -DCMAKE_DISABLE_FIND_PACKAGE_TBB=ON)
expect("${errors}" "oneTBB .* was not found.* set MASKATTN_TBB to OFF")
run_for(1 ${consumer} -DMASKATTN_TBB=OFF -DCOMPONENT=io -DCMAKE_DISABLE_FIND_PACKAGE_SentencePiece=ON)
expect("${errors}" "Component 'io' is not available.* Not found: SentencePiece")
run(${consumer} -DCOMPONENT=storage)

build("${here}" -DMETHOD=find_package -DCOMPONENT=io)
check_consumer(oneTBB "core storage text io")
run("${work}/bin/other_flags")
