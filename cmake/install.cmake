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
install(FILES packaging/apparmor packaging/pod.yaml DESTINATION ${data_folder})
install(FILES packaging/completion/luaexec.bash RENAME luaexec
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES packaging/completion/luaexec.zsh RENAME _luaexec
        DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
install(FILES packaging/completion/luaexec.fish
        DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)

install(DIRECTORY docs/ TYPE DOC)
install(FILES CHANGELOG.md TYPE DOC)
install(FILES LICENSE RENAME copyright TYPE DOC)

# man_page(NAME SECTION SUMMARY PAGE...)  The manual's own pages, one after another.
function(man_page name section summary)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/docs/ OUTPUT_VARIABLE pages)
  add_custom_command(
    OUTPUT ${name}.${section}
    COMMAND ${PROJECT_SOURCE_DIR}/cmake/man-page ${name} ${section} ${summary} ${pages}
    DEPENDS cmake/man-page ${pages}
    VERBATIM)
  add_custom_target(man${section} ALL DEPENDS ${name}.${section})
  install(FILES ${PROJECT_BINARY_DIR}/${name}.${section}
          DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
endfunction()

find_program(LOWDOWN lowdown)
if(LOWDOWN)
  man_page(luaexec 1 "run a command under a Lua policy" command-line.md grants.md history.md)
  man_page(luaexec-policy 5 "what may run, how it runs, and what counts as success"
           policy.md settings.md rules.md sandbox.md secrets.md network.md)
else()
  message(STATUS "lowdown is not installed, so there will be no man pages")
endif()
