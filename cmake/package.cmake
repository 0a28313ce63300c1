# The .deb that `cpack` makes of what cmake/install.cmake lists.
set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_PACKAGE_CONTACT "The luaexec project")
set(CPACK_PACKAGE_DESCRIPTION
"An agent host asks to run a command. One Lua policy decides whether, chooses
the sandbox and the limits, and judges the outcome. This package has the
program, the C library and the module for Lua 5.4.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "lua5.4, lua-unit, libjansson-dev, bash-completion")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
include(CPack)
