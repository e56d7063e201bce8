add_library(flags STATIC flags.c)
target_link_libraries(flags PUBLIC base)
