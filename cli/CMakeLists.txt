add_library(flags STATIC flags.c)
target_link_libraries(flags PUBLIC base)

add_executable(slabd main.c serve.c secrets.c startup.c upkeep.c demo.c demo_model.c demo_runs.c)
target_link_libraries(slabd PRIVATE flags api)

add_executable(slabd-ingest ingest_main.c progress.c)
target_link_libraries(slabd-ingest PRIVATE flags store.ingest.worker)
