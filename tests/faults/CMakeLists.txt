# It is also loaded into mpirun, which has no sanitizer's runtime.
add_library(gate MODULE gate.c)
target_compile_options(gate PRIVATE -fno-sanitize=all)
target_link_options(gate PRIVATE -fno-sanitize=all)
set_target_properties(gate PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

# Static copies of the libraries, so that their calls are wrapped too.
add_executable(nth_fault test_faults.c faults.c scene.c)
target_link_libraries(nth_fault PRIVATE store.ingest.worker whole_store PkgConfig::cmocka)
foreach(library lmdb zstd z)
  find_library(static_${library} lib${library}.a REQUIRED)
  target_link_libraries(nth_fault PRIVATE 
                        -Wl,--whole-archive,${static_${library}},--no-whole-archive)
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS faults.c)
file(STRINGS faults.c wrapped REGEX "^WRAP")
list(TRANSFORM wrapped REPLACE "^[^,]*, ([a-z_]+),.*" "LINKER:--wrap=\\1")
target_link_options(nth_fault PRIVATE ${wrapped})

foreach(ranks 1 2)
  add_test(NAME faults_on_${ranks}_ranks
           COMMAND ${MPIEXEC_EXECUTABLE} --allow-run-as-root --oversubscribe --bind-to none
                   --mca plm isolated --mca pml ob1 --mca btl self,vader
                   --mca btl_vader_single_copy_mechanism none --mca mpi_yield_when_idle 1
                   -n ${ranks} $<TARGET_FILE:nth_fault>)
  # A rank that went on to the next test alone would leave the other waiting.
  set_tests_properties(faults_on_${ranks}_ranks PROPERTIES TIMEOUT 600
                       ENVIRONMENT CMOCKA_TEST_ABORT=1)
endforeach()
