# A user's project, which the tests build against the installed library.
cmake_minimum_required(VERSION 3.25)
project(simulations LANGUAGES ${LANGUAGE})
find_package(slabd 0.1 REQUIRED)

if(LANGUAGE STREQUAL Fortran)
  add_executable(simulation ${slabd_FORTRAN_MODULE} simulation.f90)
else()
  add_executable(simulation simulation.c)
endif()
target_link_libraries(simulation PRIVATE slabd::slabd m)
