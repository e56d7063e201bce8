# What `cmake --install` puts under the prefix. The installed tree may be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/slabd)

# An MPI outside the loader's own folders, as on most clusters, must still be found.
set_target_properties(slabd-ingest library PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS slabd slabd-ingest)
install(TARGETS library EXPORT slabd-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES clients/mpi/slabd.h clients/mpi/slabd.f90 TYPE INCLUDE)

install(EXPORT slabd-targets NAMESPACE slabd:: DESTINATION ${package_folder})
configure_package_config_file(packaging/slabd-config.cmake.in package/slabd-config.cmake
                              INSTALL_DESTINATION ${package_folder}
                              PATH_VARS CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(package/slabd-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/package/slabd-config.cmake
              ${PROJECT_BINARY_DIR}/package/slabd-config-version.cmake
        DESTINATION ${package_folder})

file(RELATIVE_PATH includes_from_pc
     ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(packaging/slabd.pc.in package/slabd.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/package/slabd.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
