# Makes a folder of C into a target, and records what it may include in folders.txt, by which
# tests/check_includes.sh judges the source.
set(FOLDERS_FILE ${PROJECT_BINARY_DIR}/folders.txt)
file(WRITE ${FOLDERS_FILE} "")

# allow_includes(FOLDER USED_FOLDER...)
function(allow_includes folder)
  set(allowed ${folder})
  foreach(used ${ARGN})
    get_property(reached GLOBAL PROPERTY reached_from_${used})
    if(NOT reached)
      message(FATAL_ERROR "${folder} cannot use ${used}, which has not been added before it")
    endif()
    list(APPEND allowed ${reached})
  endforeach()
  list(REMOVE_DUPLICATES allowed)
  set_property(GLOBAL PROPERTY reached_from_${folder} ${allowed})
  list(JOIN allowed " " line)
  file(APPEND ${FOLDERS_FILE} "${line}\n")
endfunction()

# add_folder(FOLDER [USES FOLDER...] [LINKS LIBRARY...]). The target of store/core is store.core.
function(add_folder folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;LINKS")
  allow_includes(${folder} ${arg_USES})
  string(REPLACE / . target ${folder})
  list(TRANSFORM arg_USES REPLACE / .)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.c)
  add_library(${target} STATIC ${sources})
  target_link_libraries(${target} PUBLIC ${arg_USES} ${arg_LINKS})
  # The installed library links them in, and exports none of their names.
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
  set_property(GLOBAL APPEND PROPERTY folder_targets ${target})
endfunction()
