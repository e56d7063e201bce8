add_library(flags STATIC flags.c)
target_link_libraries(flags PUBLIC base)

add_executable(slabd main.c serve.c)
target_link_libraries(slabd PRIVATE flags api)
