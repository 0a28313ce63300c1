# libluaexec, shared and static: a client of the luaexec program, which it carries inside.
include(GNUInstallDirs)
pkg_check_modules(JANSSON REQUIRED jansson)

file(GLOB library_sources CONFIGURE_DEPENDS src/library/*.c)
add_library(luaexec_library OBJECT
            ${library_sources} src/base/error.c src/base/fd.c src/base/program.c src/capture/utf8.c)
# Bytecode for link-time optimisation could neither find the program nor have its symbols hidden.
target_compile_options(luaexec_library PRIVATE -fno-lto)

# The compiler does not report what .incbin reads, so the program is copied to a name that is known.
set(embedded_program ${PROJECT_BINARY_DIR}/library/program)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/library)
add_custom_command(
  OUTPUT ${embedded_program}
  COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:luaexec> ${embedded_program}
  DEPENDS luaexec
  VERBATIM)
file(RELATIVE_PATH lib_to_bin ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_BINDIR})
set_source_files_properties(src/library/program.c PROPERTIES
  OBJECT_DEPENDS ${embedded_program}
  COMPILE_DEFINITIONS "LUAEXEC_PROGRAM=\"${embedded_program}\";LUAEXEC_LIB_TO_BIN=\"${lib_to_bin}\"")

set(version_script ${PROJECT_SOURCE_DIR}/src/library/luaexec.map)
add_library(luaexec_shared SHARED $<TARGET_OBJECTS:luaexec_library>)
target_link_options(luaexec_shared PRIVATE LINKER:--version-script=${version_script})
set_target_properties(luaexec_shared PROPERTIES
  EXPORT_NAME luaexec VERSION ${PROJECT_VERSION} SOVERSION 0 LINK_DEPENDS ${version_script})

# An archive has no version script: its objects are joined, and the inner names made local.
set(joined_object ${PROJECT_BINARY_DIR}/library/luaexec.o)
add_custom_command(
  OUTPUT ${joined_object}
  COMMAND ${CMAKE_LINKER} -r -o ${joined_object} $<TARGET_OBJECTS:luaexec_library>
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${joined_object}
  DEPENDS luaexec_library $<TARGET_OBJECTS:luaexec_library>
  COMMAND_EXPAND_LISTS VERBATIM)
add_library(luaexec_static STATIC ${joined_object})
set_target_properties(luaexec_static PROPERTIES EXPORT_NAME static)

# The public header alone, so that a host which builds luaexec does not get src/ on its path.
configure_file(src/luaexec.h include/luaexec.h COPYONLY)
foreach(library luaexec_shared luaexec_static)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME luaexec LINKER_LANGUAGE C)
  target_link_libraries(${library} PRIVATE ${JANSSON_LDFLAGS})
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)
endforeach()
add_library(luaexec::luaexec ALIAS luaexec_shared)
add_library(luaexec::static ALIAS luaexec_static)

# A host that builds luaexec as a part of itself decides what it installs.
if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  include(cmake/install.cmake)
  include(cmake/package.cmake)
endif()
