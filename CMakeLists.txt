# For FetchContent and add_subdirectory. Builds with cargo, installs into the build tree, and
# defines the same targets as find_package: gpudibs::gpudibs, gpudibs::static and gpudibs::cli.
cmake_minimum_required(VERSION 3.14...3.31)

# Sets `name` to what the group in `pattern` matches in a line of `file`.
function(_gpudibs_read name file pattern)
  file(STRINGS "${CMAKE_CURRENT_SOURCE_DIR}/${file}" line REGEX "${pattern}")
  string(REGEX REPLACE "${pattern}" "\\1" value "${line}")
  set(${name} "${value}" PARENT_SCOPE)
endfunction()

_gpudibs_read(VERSION include/gpudibs.h "^#define GPUDIBS_VERSION \"(.*)\"$")
_gpudibs_read(SONAME packaging/install.sh "^soname=(.*)$")
_gpudibs_read(SYSTEM_LIBS packaging/install.sh "^system_libs='(.*)'$")
project(gpudibs VERSION ${VERSION} LANGUAGES NONE)

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" is_top_level)
option(GPUDIBS_INSTALL "Install gpudibs along with this project" ${is_top_level})
set(GPUDIBS_CARGO_PROFILE release CACHE STRING "The cargo profile; dev builds faster")
set(GPUDIBS_CARGO_TARGET_DIR "${PROJECT_BINARY_DIR}/target" CACHE PATH "Where cargo builds")

set(use_a_tarball "unpack a gpudibs tarball and use find_package(gpudibs).")
if(CMAKE_CROSSCOMPILING)
  message(FATAL_ERROR "gpudibs is built here only for this host. To cross-compile, ${use_a_tarball}")
endif()
find_program(GPUDIBS_CARGO cargo PATHS "$ENV{HOME}/.cargo/bin")
if(NOT GPUDIBS_CARGO)
  message(FATAL_ERROR "Building gpudibs needs cargo, which is not on PATH. Install Rust, or ${use_a_tarball}")
endif()

set(stage "${PROJECT_BINARY_DIR}/stage")
string(REGEX REPLACE "^dev$" debug profile_dir "${GPUDIBS_CARGO_PROFILE}")
file(GLOB_RECURSE sources src/* include/* machines/* bindings/generator/* packaging/*)
add_custom_command(
  OUTPUT "${stage}/bin/gpudibs" "${stage}/lib/libgpudibs.a" "${stage}/lib/libgpudibs.so.${VERSION}"
  COMMAND "${GPUDIBS_CARGO}" build --locked --profile "${GPUDIBS_CARGO_PROFILE}"
          --target-dir "${GPUDIBS_CARGO_TARGET_DIR}"
  COMMAND "${CMAKE_COMMAND}" -E env "BUILT=${GPUDIBS_CARGO_TARGET_DIR}/${profile_dir}" "PREFIX=${stage}"
          DESTDIR= BINDIR=bin LIBDIR=lib INCLUDEDIR=include DATADIR=share sh packaging/install.sh install
  DEPENDS ${sources} Cargo.toml Cargo.lock build.rs
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  COMMENT "Building gpudibs with cargo"
  USES_TERMINAL VERBATIM)
add_custom_target(gpudibs_cargo ALL DEPENDS "${stage}/bin/gpudibs")

# The package's own file defines the targets. It finds the stage by its own place, and the headers
# in the source, where they are before anything is built.
get_filename_component(real_lib "${PROJECT_BINARY_DIR}" REALPATH)
file(RELATIVE_PATH LIB_TO_INCLUDE "${real_lib}/stage/lib" "${PROJECT_SOURCE_DIR}/include")
set(LIB_TO_BIN ../bin)
set(targets_file "${stage}/lib/cmake/gpudibs/build-tree.cmake")
configure_file(packaging/gpudibs-config.cmake.in "${targets_file}" @ONLY)
include("${targets_file}")
foreach(target gpudibs::gpudibs gpudibs::static gpudibs::cli)
  set_target_properties(${target} PROPERTIES IMPORTED_GLOBAL TRUE)
  add_dependencies(${target} gpudibs_cargo)
endforeach()

if(GPUDIBS_INSTALL)
  install(DIRECTORY "${stage}/" DESTINATION . USE_SOURCE_PERMISSIONS PATTERN build-tree.cmake EXCLUDE)
endif()
