# examples/own_program, built against the installed package with maskattn::compiled: its sublayer and
# that one's setting go through every subcommand.
include("${CMAKE_CURRENT_LIST_DIR}/common.cmake")

install_from("${BUILD_DIR}")
build("${checkout}/examples/own_program" -DMASKATTN_COMPILED_FLAGS=-O0) # which compiles sooner
set(own "${work}/bin/own_program")
set(stock "${work}/moved/bin/maskattn")

set(german "eulen jagen nachts\nheute fiel regen\nein milan fliegt sehr hoch\n")
file(WRITE "${work}/en" "owls hunt at night\nrain fell today\na kite flies very high\n")
file(WRITE "${work}/de" "${german}")
file(WRITE "${work}/small.json" [[{"layers": 1, "dim": 16, "heads": 2, "ffn_dim": 16, "dropout": 0, "warmup": 5,
                                   "rate": 0.02, "schedule": "inverse_sqrt", "keep": "last"}]])
set(train train --src en --tgt de --threads 1)
set(new_run ${train} --config small.json --stack decay,san,ffn --set decay.start=0.25)

run("${own}" ${new_run} --out model --steps 3)
file(READ "${work}/model/config.json" config)
expect("${config}" "\"stack\": \"decay,san,ffn\".*\"decoder_stack\": \"decay,san,cross,ffn\"")
expect("${config}" "\"decay.start\": 0.25")
file(STRINGS "${work}/model/model.safetensors" tensors REGEX "mask\\.slope")
expect("${tensors}" "decoder\\.layers\\.0\\.0\\.mask\\.slope")

# A resumed run has the bits of an unbroken one only if the mask's parameters and moments came back.
run("${own}" ${train} --out model --resume --steps 6)
expect("${errors}" "resuming after step 3")
run("${own}" ${new_run} --out unbroken --steps 6)
run("${CMAKE_COMMAND}" -E compare_files model/model.safetensors unbroken/model.safetensors)

run("${own}" ${train} --out model --resume --steps 60)
run("${own}" generate model en)
if(NOT output STREQUAL german)
  message(FATAL_ERROR "generate gave:\n${output}")
endif()
file(WRITE "${work}/translated" "${output}")
run("${own}" score bleu --ref de translated)
expect("${output}" "100")

run_for(2 "${own}" ${train} --out other --stack decoy,ffn)
expect("${errors}" "^own_program: .*no sublayer 'decoy'.* alibi,.*,decay,dman")
run_for(2 "${own}" ${new_run} --out other --set decay.start=11)
expect("${errors}" "setting decay.start is 11, but must be from 0 to 10")
run_for(1 "${own}" ${train} --out model --resume --set decay.start=1)
expect("${errors}" "cannot resume if setting decay.start changes from 0.25 to 1")
run("${own}" train --help-all)
expect("${output}" "decay.start=0.5 +each head's first rate")
run("${own}" --version)
expect("${output}" "optimisation: off")
if(output MATCHES "simd: baseline")
  expect("${output}" "built without vector flags")
endif()

run_for(1 "${stock}" generate model en)
expect("${errors}" "^maskattn: model/config.json: .*no sublayer 'decay'")
run_for(2 "${stock}" ${train} --out model --resume --steps 61)
expect("${errors}" "no sublayer 'decay'")
