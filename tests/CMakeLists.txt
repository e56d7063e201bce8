pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)
pkg_check_modules(libcurl REQUIRED IMPORTED_TARGET libcurl)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_compile_options(-Wno-unused-parameter) # cmocka passes every test a state

# Each test_*.c below the folder is a program. The folder's other C files are linked into each.
function(add_suite folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.c)
  set(support ${sources})
  list(FILTER sources INCLUDE REGEX "/test_[^/]*$")
  list(FILTER support EXCLUDE REGEX "/test_[^/]*$")
  string(REPLACE / _ suite ${folder})
  if(support)
    add_library(${suite}_support OBJECT ${support})
    target_link_libraries(${suite}_support PUBLIC PkgConfig::cmocka ${ARGN})
    set(support ${suite}_support)
  endif()
  foreach(source ${sources})
    cmake_path(GET source STEM stem)
    string(REGEX REPLACE "^test" ${suite} name ${stem})
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE ${support} PkgConfig::cmocka ${ARGN})
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES TIMEOUT 300
                         ENVIRONMENT SLABD_BIN=${PROJECT_BINARY_DIR}/bin)
  endforeach()
endfunction()

add_suite(unit/base base)
add_suite(unit/server server)
add_suite(unit/store whole_store)
add_suite(http api PkgConfig::libcurl PkgConfig::jansson)
add_suite(api PkgConfig::libcurl PkgConfig::jansson PkgConfig::libxxhash)
target_compile_definitions(api_service PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_dependencies(api_support slabd slabd-ingest)
add_subdirectory(faults)

# pytest preloads this into the server. It reaches mpirun too, which has no sanitizer's runtime.
add_library(thread_log MODULE support/thread_log.c)
target_include_directories(thread_log PRIVATE ${LMDB_HEADERS})
target_compile_options(thread_log PRIVATE -fno-sanitize=all)
target_link_options(thread_log PRIVATE -fno-sanitize=all)
set_target_properties(thread_log PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

# The tests build this against the installed library. It is listed here for the linter.
add_library(simulation OBJECT EXCLUDE_FROM_ALL mpi_client/simulation.c mpi_client/open_store.c
            bench/append_frames.c)
target_include_directories(simulation PRIVATE ${PROJECT_SOURCE_DIR}/clients/mpi)
target_link_libraries(simulation PRIVATE MPI::MPI_C)
