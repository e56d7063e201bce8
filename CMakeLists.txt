cmake_minimum_required(VERSION 3.25)
project(slabd VERSION 0.1.0 LANGUAGES C)

option(SLABD_FUZZ "Build the fuzz targets with libFuzzer, which needs clang" OFF)
option(SLABD_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(SLABD_SANITIZE_THREADS "Build the server with ThreadSanitizer" OFF)
option(SLABD_TESTS "Build the tests" OFF)
option(SLABD_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_FLAGS_RELEASE "-O2 -g") # assertions stay on
set(CMAKE_C_FLAGS_DEBUG "-O1 -g")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_compile_definitions(_GNU_SOURCE SLABD_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers
                    $<$<C_COMPILER_ID:GNU>:-Wno-format-truncation>
                    $<$<BOOL:${SLABD_WERROR}>:-Werror>
                    -ffp-contract=off) # the same results on every processor
if(SLABD_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()
if(SLABD_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
if(SLABD_SANITIZE_THREADS)
  add_compile_options(-fsanitize=thread)
  add_link_options(-fsanitize=thread)
endif()
include_directories(${PROJECT_SOURCE_DIR})

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(MPI REQUIRED COMPONENTS C)
foreach(library jansson libmicrohttpd libxxhash libzstd lmdb yaml-0.1 zlib)
  pkg_check_modules(${library} REQUIRED IMPORTED_TARGET ${library})
endforeach()
find_library(UNISTRING unistring REQUIRED) # it has no pkg-config file

# A layer is the C files of some folders. It links only the layers below it, and its unit tests
# link all of it, so a call in the wrong direction fails to link.
function(add_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "FOLDERS;USES")
  list(TRANSFORM layer_FOLDERS APPEND /*.c)
  file(GLOB sources CONFIGURE_DEPENDS ${layer_FOLDERS})
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${layer_USES})
endfunction()

add_layer(base FOLDERS base USES PkgConfig::jansson PkgConfig::libxxhash ${UNISTRING}
          Threads::Threads m)
add_layer(store FOLDERS store store/tensors store/frames store/frames/select store/ingest
          store/upkeep store/hub store/cache
          USES base PkgConfig::lmdb PkgConfig::libzstd PkgConfig::zlib)
add_layer(worker FOLDERS store/ingest/worker USES store MPI::MPI_C)
add_layer(server FOLDERS server server/daemon
          USES base PkgConfig::libmicrohttpd PkgConfig::libzstd PkgConfig::zlib)
add_layer(api FOLDERS api USES server store PkgConfig::yaml-0.1)
set_source_files_properties(api/service/service.c PROPERTIES
                            COMPILE_DEFINITIONS OPENAPI_PATH="${PROJECT_SOURCE_DIR}/openapi.yaml"
                            OBJECT_DEPENDS ${PROJECT_SOURCE_DIR}/openapi.yaml)
include(cmake/Explorer.cmake)
add_subdirectory(cli)
add_subdirectory(library)
include(cmake/Install.cmake)

include(CheckFunctionExists)
set(CMAKE_REQUIRED_LIBRARIES PkgConfig::libxxhash)
check_function_exists(XXH3_128bits_dispatch HAVE_XXH_DISPATCH)
if(HAVE_XXH_DISPATCH)
  target_compile_definitions(base PRIVATE HAVE_XXH_DISPATCH)
endif()

add_subdirectory(packaging)

if(SLABD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(SLABD_TESTS OR SLABD_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
