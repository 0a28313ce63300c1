# The relay, a program that luaexec carries inside and runs from memory. It alone links OpenSSL,
# whose relocations would otherwise slow every start.
pkg_check_modules(RELAY REQUIRED openssl>=3.0 zlib)

set(relay_lua ${lua_sources})
list(FILTER relay_lua INCLUDE REGEX "^lua/luaexec/(base|net|relay)/")
add_custom_command(
  OUTPUT relay_embedded.c
  COMMAND ${LUA_PROGRAM} ${PROJECT_SOURCE_DIR}/cmake/embed.lua relay_embedded.c
          $<IF:$<CONFIG:Release>,strip,keep> ${PROJECT_SOURCE_DIR} ${relay_lua}
  DEPENDS cmake/embed.lua ${relay_lua}
  VERBATIM)

file(GLOB relay_sources CONFIGURE_DEPENDS src/net/*.c)
add_executable(luaexec_relay ${relay_sources} relay_embedded.c)
set_target_properties(luaexec_relay PROPERTIES SUFFIX .program)
target_include_directories(luaexec_relay SYSTEM PRIVATE ${RELAY_INCLUDE_DIRS})
target_link_libraries(luaexec_relay PRIVATE luaexec_binding luaexec_core
                      ${LUA_LIBRARIES} ${SYSTEM_LIBRARIES} ${RELAY_LDFLAGS} m)
target_link_options(luaexec_relay PRIVATE LINKER:--gc-sections $<$<CONFIG:Release>:-s>)
link_statically(luaexec_relay ${RELAY_LDFLAGS})

# A static glibc warns about each use of these two, since they may load NSS modules. OpenSSL's
# gethostbyname() is never called, and names.c keeps getaddrinfo() to the sources that are built in.
# An alias that follows the objects reaches it without the warning.
if(LUAEXEC_HAS_GLIBC AND LUAEXEC_RELAY_CAN_LINK_STATICALLY AND LUAEXEC_STATIC AND NOT LUAEXEC_SANITIZE)
  target_link_libraries(luaexec_relay PRIVATE
    -Wl,--wrap=gethostbyname,--defsym=__wrap_gethostbyname=abort
    -Wl,--wrap=getaddrinfo,--defsym=__wrap_getaddrinfo=__real_getaddrinfo)
endif()
