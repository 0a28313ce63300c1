# What `cmake --install` copies. No file names the prefix, so the tree can be moved.
include(CMakePackageConfigHelpers)

set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/luaexec)
set(data_folder ${CMAKE_INSTALL_DATADIR}/luaexec)

install(TARGETS luaexec)
install(TARGETS luaexec_module DESTINATION ${CMAKE_INSTALL_LIBDIR}/lua/5.4)
install(TARGETS luaexec_shared luaexec_static EXPORT luaexec
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES src/luaexec.h TYPE INCLUDE)

install(EXPORT luaexec NAMESPACE luaexec:: FILE luaexecConfig.cmake DESTINATION ${cmake_folder})
write_basic_package_version_file(luaexecConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/luaexecConfigVersion.cmake DESTINATION ${cmake_folder})

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(packaging/luaexec.pc.in luaexec.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/luaexec.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

install(DIRECTORY policies packaging/luacats DESTINATION ${data_folder})
install(FILES packaging/luaexec.bash RENAME luaexec
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)

install(FILES docs/man/luaexec.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES docs/man/luaexec-policy.5 DESTINATION ${CMAKE_INSTALL_MANDIR}/man5)
install(DIRECTORY docs/ TYPE DOC PATTERN man EXCLUDE)
install(FILES CHANGELOG.md TYPE DOC)
install(FILES LICENSE RENAME copyright TYPE DOC)
