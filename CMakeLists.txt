cmake_minimum_required(VERSION 3.18)
project(luaexec VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "A Lua-scriptable execution policy engine for Linux")

if(NOT CMAKE_BUILD_TYPE AND CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Release, Debug or RelWithDebInfo" FORCE)
endif()
set(LUAEXEC_STATIC ON CACHE STRING "Link the program statically: ON where possible, REQUIRED or OFF")
option(LUAEXEC_WERROR "Treat warnings as errors" OFF)
set(LUAEXEC_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

find_package(PkgConfig REQUIRED)
include(cmake/lua.cmake)
pkg_check_modules(SYSTEM REQUIRED libseccomp>=2.5 jansson>=2.14)
find_package(Threads REQUIRED)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
include_directories(src)
include_directories(SYSTEM ${LUA_INCLUDE_DIRS} ${SYSTEM_INCLUDE_DIRS})
link_directories(${LUA_LIBRARY_DIRS} ${SYSTEM_LIBRARY_DIRS})
add_compile_definitions(_GNU_SOURCE LUAEXEC_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -fstack-protector-strong
                    $<$<BOOL:${LUAEXEC_WERROR}>:-Werror>)
# Binding lazily would run the dynamic linker in the keeper, after a raw clone.
add_link_options(LINKER:-z,relro,-z,now)
include(cmake/musl.cmake)
if(LUAEXEC_SANITIZE)
  add_compile_options(-fsanitize=${LUAEXEC_SANITIZE} -fno-sanitize-recover=all -g)
  add_compile_definitions(LUAEXEC_SANITIZED)
  add_link_options(-fsanitize=${LUAEXEC_SANITIZE})
endif()

# The mechanism, which knows nothing of Lua.
file(GLOB core_sources CONFIGURE_DEPENDS
     src/base/*.c src/capture/*.c src/history/*.c src/keeper/*.c src/sandbox/*.c
     src/supervisor/*.c)
add_library(luaexec_core OBJECT ${core_sources})

file(GLOB binding_sources CONFIGURE_DEPENDS src/binding/*.c)
add_library(luaexec_binding OBJECT ${binding_sources})
target_link_libraries(luaexec_binding PUBLIC Threads::Threads)

# What the binding carries inside: the Lua modules, the shipped policies, the relay, and the
# files that the program prints for whoever has nothing else of it.
file(GLOB_RECURSE lua_sources RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS
     lua/luaexec/*.lua policies/* packaging/completion/*)
list(APPEND lua_sources packaging/apparmor)
include(cmake/static.cmake)
include(cmake/relay.cmake)
if(NOT CMAKE_CROSSCOMPILING AND NOT LUAEXEC_SANITIZE)
  add_library(luaexec_precompile MODULE cmake/precompile.c src/binding/binding.c
              src/binding/filter.c src/binding/meter.c src/binding/system.c src/binding/tables.c)
  target_link_libraries(luaexec_precompile PRIVATE luaexec_core ${SYSTEM_LIBRARIES})
  set(precompile $<TARGET_FILE:luaexec_precompile>)
endif()
add_custom_command(
  OUTPUT embedded.c
  COMMAND ${LUA_PROGRAM} ${PROJECT_SOURCE_DIR}/cmake/embed.lua embedded.c
          $<IF:$<CONFIG:Release>,strip,keep> ${PROJECT_SOURCE_DIR} ${precompile} ${lua_sources}
          $<TARGET_FILE:luaexec_relay>
  DEPENDS cmake/embed.lua luaexec_relay ${precompile} ${lua_sources}
  VERBATIM)
add_library(luaexec_embedded OBJECT embedded.c)

# luaexec.so, for a stock lua5.4, which brings its own Lua.
add_library(luaexec_module MODULE)
set_target_properties(luaexec_module PROPERTIES PREFIX "" OUTPUT_NAME luaexec)
target_link_libraries(luaexec_module PRIVATE luaexec_embedded luaexec_binding luaexec_core
                      ${SYSTEM_LIBRARIES})

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(luaexec ${cli_sources})
target_link_libraries(luaexec PRIVATE luaexec_embedded luaexec_binding luaexec_core
                      ${LUA_LIBRARIES} ${SYSTEM_LIBRARIES} m)
link_statically(luaexec)
include(cmake/library.cmake)

if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR AND EXISTS ${PROJECT_SOURCE_DIR}/tests/CMakeLists.txt)
  add_subdirectory(tests EXCLUDE_FROM_ALL)
endif()
