# What a build against musl needs.
include(CheckSymbolExists)

check_symbol_exists(__GLIBC__ features.h LUAEXEC_HAS_GLIBC)
if(NOT LUAEXEC_HAS_GLIBC)
  add_compile_options(-include ${PROJECT_SOURCE_DIR}/src/base/musl.h)
  # A thread would get 128 KiB of stack, and musl takes a larger size from the program's header.
  add_link_options(LINKER:-z,stack-size=8388608)
endif()
