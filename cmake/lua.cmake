# Lua 5.4 and no other: 5.5 has another C API, and the interpreter makes bytecode for the library.

# Forgets what was found, so that the next run looks again.
function(refuse_lua found)
  unset(LUA_FOUND CACHE)
  unset(LUA_PROGRAM CACHE)
  message(FATAL_ERROR "luaexec needs Lua 5.4, but ${found}. docs/install.md names the packages. "
                      "For a Lua 5.4 of your own, set PKG_CONFIG_PATH and -DLUA_PROGRAM.")
endfunction()

pkg_search_module(LUA lua5.4 lua-5.4 lua54 lua)
if(NOT LUA_FOUND)
  refuse_lua("pkg-config finds no Lua library")
elseif(NOT LUA_VERSION MATCHES "^5\\.4($|\\.)")
  refuse_lua("the library that pkg-config finds is ${LUA_VERSION}")
endif()

find_program(LUA_PROGRAM NAMES lua5.4 lua-5.4 lua54 lua)
execute_process(COMMAND ${LUA_PROGRAM} -e "io.write(_VERSION)" OUTPUT_VARIABLE lua_program_version)
if(NOT lua_program_version)
  refuse_lua("no Lua interpreter runs")
elseif(NOT lua_program_version STREQUAL "Lua 5.4")
  refuse_lua("${LUA_PROGRAM} is ${lua_program_version}")
endif()
