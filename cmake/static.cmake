# Links the program statically if every library has an archive that allows it.
if(NOT LUAEXEC_STATIC OR LUAEXEC_SANITIZE)
  return()
endif()

include(CheckCSourceCompiles)
include(CMakePushCheckState)
cmake_push_check_state(RESET)
set(CMAKE_REQUIRED_LINK_OPTIONS -static-pie)
set(CMAKE_REQUIRED_LIBRARIES ${LUA_LDFLAGS} ${SYSTEM_LDFLAGS} m)
check_c_source_compiles("
  void luaL_newstate(void), json_object(void), seccomp_init(void);
  int main(void) { luaL_newstate(); json_object(); seccomp_init(); }"
  LUAEXEC_CAN_LINK_STATICALLY)
cmake_pop_check_state()

if(LUAEXEC_CAN_LINK_STATICALLY)
  target_sources(luaexec PRIVATE ${CMAKE_CURRENT_LIST_DIR}/static.c)
  target_link_options(luaexec PRIVATE -static-pie LINKER:--wrap=dlopen,--wrap=_dl_get_origin)
endif()
