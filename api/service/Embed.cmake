# The files that the server carries inside it.
set_source_files_properties(api/service/service.c PROPERTIES
                            COMPILE_DEFINITIONS OPENAPI_PATH="${PROJECT_SOURCE_DIR}/openapi.yaml"
                            OBJECT_DEPENDS ${PROJECT_SOURCE_DIR}/openapi.yaml)

# Lists the explorer's files for api/service/explorer.c, which embeds them.
set(folder ${PROJECT_SOURCE_DIR}/api/explorer)
file(GLOB_RECURSE paths CONFIGURE_DEPENDS ${folder}/*.html ${folder}/*.css ${folder}/*.js ${folder}/*.svg)
set(lines "")
foreach(path IN LISTS paths)
  file(RELATIVE_PATH name ${folder} ${path})
  string(MAKE_C_IDENTIFIER "explorer_${name}" symbol)
  string(APPEND lines "EXPLORER_FILE(${symbol}, \"${name}\", \"${path}\")\n")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/explorer_files.inc CONTENT "@lines@" @ONLY)
target_include_directories(api.service PRIVATE ${PROJECT_BINARY_DIR}/generated)
set_source_files_properties(api/service/explorer.c PROPERTIES OBJECT_DEPENDS "${paths}")
