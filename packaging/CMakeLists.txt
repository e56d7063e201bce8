# The manual pages, the systemd unit and the Debian package.
include(GNUInstallDirs)

foreach(program slabd slabd-ingest)
  add_custom_command(OUTPUT ${program}.1
                     COMMAND awk -v bin=$<TARGET_FILE_DIR:${program}> -v version=${PROJECT_VERSION}
                             -f ${CMAKE_CURRENT_SOURCE_DIR}/manual.awk
                             ${CMAKE_CURRENT_SOURCE_DIR}/${program}.1.in > ${program}.1
                     DEPENDS ${program} manual.awk ${program}.1.in)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${program}.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endforeach()
add_custom_target(manuals ALL DEPENDS slabd.1 slabd-ingest.1)

install(FILES slabd.service DESTINATION lib/systemd/system)
install(FILES sysusers.conf DESTINATION lib/sysusers.d RENAME slabd.conf)
install(FILES ../README.md ../openapi.yaml TYPE DOC)
install(FILES ../LICENSE TYPE DOC RENAME copyright)
install(DIRECTORY ../docs TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The slabd maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "serves pieces of model weights and simulation frames")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "An HTTP service for rows and slices of safetensors models, and for frames of\nCON and XYZ trajectories. It comes with its MPI ingest program and library.")
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS openmpi-bin) # the server runs mpirun
set(CPACK_DEBIAN_PACKAGE_SUGGESTS libopenmpi-dev)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/debian/postinst
                                       ${CMAKE_CURRENT_SOURCE_DIR}/debian/prerm)
include(CPack)
