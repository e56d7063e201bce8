# The folders below are linked in, and only what slabd.h declares is exported.
add_library(library SHARED slabd.c session.c spool.c array_text.c)
target_link_libraries(library PRIVATE store.ingest.worker)
target_link_options(library PRIVATE -Wl,--no-undefined,--exclude-libs,ALL)
set_target_properties(library PROPERTIES OUTPUT_NAME slabd EXPORT_NAME slabd C_VISIBILITY_PRESET hidden
                      VERSION ${PROJECT_VERSION} SOVERSION 0
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
