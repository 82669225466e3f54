# The core is configured, installed and used where no library but Eigen can be had.
include("${CMAKE_CURRENT_LIST_DIR}/common.cmake")

run_for(1 ${configure} -S "${checkout}" -B lacking -DMASKATTN_TBB=OFF -DCMAKE_DISABLE_FIND_PACKAGE_ICU=ON)
expect("${errors}" "needs ICU 66 or newer.* libicu-dev")

run(${configure} -S "${checkout}" -B library -DMASKATTN_TBB=OFF -DMASKATTN_COMPONENTS=OFF
    -DCMAKE_DISABLE_FIND_PACKAGE_TBB=ON "-DFETCHCONTENT_SOURCE_DIR_TBB=${work}/absent"
    -DFETCHCONTENT_FULLY_DISCONNECTED=ON)
install_from("${work}/library")

build("${here}" -DMETHOD=find_package "-DABSENT=TBB SentencePiece ICU nlohmann_json CLI11")
check_consumer(none core)
