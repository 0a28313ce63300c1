include(CheckCSourceCompiles)
include(CMakePushCheckState)

# Links a program statically if every library, those after its name too, has an archive.
function(link_statically program)
  if(NOT LUAEXEC_STATIC OR LUAEXEC_SANITIZE)
    return()
  endif()
  string(TOUPPER ${program}_CAN_LINK_STATICALLY is_possible)
  cmake_push_check_state(RESET)
  set(CMAKE_REQUIRED_LINK_OPTIONS -static-pie)
  set(CMAKE_REQUIRED_LIBRARIES ${LUA_LDFLAGS} ${SYSTEM_LDFLAGS} ${ARGN} m)
  check_c_source_compiles("
    void luaL_newstate(void), json_object(void), seccomp_init(void);
    int main(void) { luaL_newstate(); json_object(); seccomp_init(); }"
    ${is_possible})
  cmake_pop_check_state()
  if(${is_possible})
    target_sources(${program} PRIVATE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/static.c)
    target_link_options(${program} PRIVATE -static-pie LINKER:--wrap=dlopen,--wrap=_dl_get_origin)
  elseif(LUAEXEC_STATIC STREQUAL REQUIRED)
    unset(${is_possible} CACHE)
    message(FATAL_ERROR "${program} cannot be linked statically: a library has no archive")
  endif()
endfunction()
