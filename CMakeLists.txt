cmake_minimum_required(VERSION 3.20)
project(slabd VERSION 0.2.0 LANGUAGES C)

option(SLABD_FUZZ "Build the fuzz targets with libFuzzer, which needs clang" OFF)
option(SLABD_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(SLABD_SANITIZE_THREADS "Build the server with ThreadSanitizer" OFF)
option(SLABD_TESTS "Build the tests" OFF)
option(SLABD_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
if(CMAKE_VERSION VERSION_LESS 3.21) # which is the first to know C17
  add_compile_options(-std=gnu17)
else()
  set(CMAKE_C_STANDARD 17)
  set(CMAKE_C_STANDARD_REQUIRED ON)
endif()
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
foreach(library expat gnutls jansson libdeflate liblzma libmicrohttpd libxxhash libzip libzstd sqlite3
                yaml-0.1 zlib)
  pkg_check_modules(${library} REQUIRED IMPORTED_TARGET ${library})
endforeach()
find_library(UNISTRING unistring REQUIRED) # it has no pkg-config file
find_library(LMDB_LIBRARY lmdb REQUIRED) # nor has LMDB, unless a distribution adds one
find_path(LMDB_HEADERS lmdb.h REQUIRED)
add_library(LMDB INTERFACE)
target_link_libraries(LMDB INTERFACE ${LMDB_LIBRARY})
target_include_directories(LMDB SYSTEM INTERFACE ${LMDB_HEADERS})
find_package(BZip2 REQUIRED)

include(packaging/Folders.cmake)

# Each folder of C is a target. It may use the folders that it names, and those that they use. Only
# a folder that stands above it in this list can be named, so there is no cycle.
add_folder(base LINKS PkgConfig::jansson PkgConfig::libxxhash ${UNISTRING} Threads::Threads m)

add_folder(server/access USES base)
add_folder(server/compress USES base LINKS PkgConfig::libzstd PkgConfig::zlib)
add_folder(server/metrics USES base)
add_folder(server USES server/access server/compress server/metrics)
add_folder(server/daemon USES server LINKS PkgConfig::libmicrohttpd)

add_folder(store/core USES base LINKS LMDB)
add_folder(store/files USES base LINKS PkgConfig::libzstd PkgConfig::zlib PkgConfig::liblzma BZip2::BZip2)
add_folder(store/json USES base)
add_folder(store/cache USES store/core LINKS PkgConfig::libzstd)

add_folder(store/tensors USES store/json)
add_folder(store/tensors/formats USES store/tensors store/core store/files LINKS PkgConfig::libzip)
add_folder(store/tensors/registry USES store/tensors/formats)
add_folder(store/tensors/read USES store/tensors/registry)

add_folder(store/frames USES store/json)
add_folder(store/frames/text USES store/frames store/files)
add_folder(store/frames/formats/con USES store/frames/text store/core)
add_folder(store/frames/formats/xyz USES store/frames/text store/core)
add_folder(store/frames/formats USES store/frames/formats/con store/frames/formats/xyz)
add_folder(store/frames/import USES store/frames/formats
           LINKS LMDB PkgConfig::expat PkgConfig::libdeflate PkgConfig::sqlite3)
add_folder(store/frames/codec USES store/frames/formats)
add_folder(store/frames/catalog USES store/frames/codec)
add_folder(store/frames/select USES store/frames/catalog store/tensors/formats)

add_folder(store/detect USES store/frames/import store/tensors/formats)
add_folder(store/records USES store/detect store/frames/catalog store/tensors/registry)
add_folder(store/hub USES store/records LINKS PkgConfig::gnutls PkgConfig::yaml-0.1)
add_folder(store/ingest USES store/records)
add_folder(store/upkeep USES store/records store/cache)
add_folder(store/jobs USES store/ingest store/upkeep)
add_folder(store/ingest/worker USES store/ingest store/upkeep LINKS MPI::MPI_C)

add_folder(api/request USES server store/jobs store/frames/select)
add_folder(api/caches USES api/request)
add_folder(api/frames USES api/request)
add_folder(api/hub USES api/request store/hub)
add_folder(api/ingest USES api/request)
add_folder(api/models USES api/request store/tensors/read)
add_folder(api/service USES api/request server/daemon LINKS PkgConfig::yaml-0.1)
add_folder(api USES api/caches api/frames api/hub api/ingest api/models api/service)
include(api/service/Embed.cmake)

# These two make their own targets.
allow_includes(cli api store/ingest/worker)
allow_includes(clients/mpi store/ingest/worker)
add_subdirectory(cli)
add_subdirectory(clients/mpi)
include(packaging/Install.cmake)

include(CheckFunctionExists)
set(CMAKE_REQUIRED_LIBRARIES PkgConfig::libxxhash)
check_function_exists(XXH3_128bits_dispatch HAVE_XXH_DISPATCH)
if(HAVE_XXH_DISPATCH)
  target_compile_definitions(base PRIVATE HAVE_XXH_DISPATCH)
endif()

add_subdirectory(packaging)

# For tests and fuzz targets: all of store/ that needs no MPI.
get_property(store_targets GLOBAL PROPERTY folder_targets)
list(FILTER store_targets INCLUDE REGEX "^store")
list(REMOVE_ITEM store_targets store.ingest.worker)
add_library(whole_store INTERFACE)
target_link_libraries(whole_store INTERFACE ${store_targets})

if(SLABD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(SLABD_TESTS OR SLABD_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
