# What is installed beside the binaries, and what other builds need to find libfrednet.
set(root ${PROJECT_SOURCE_DIR})
install(FILES ${root}/samples/default.safetensors DESTINATION ${FREDNET_DATA_DIR})
install(DIRECTORY ${root}/samples/classes DESTINATION ${FREDNET_DATA_DIR})

# xxHash is compiled in, and its licence asks that binaries come with the notice at the top of its header.
file(READ ${XXHASH_INCLUDE_DIR}/xxhash.h header LIMIT 4096)
string(FIND "${header}" "*/" end)
string(SUBSTRING "${header}" 0 ${end} xxhash_notice)
string(REGEX REPLACE "(^/|\n )\\* ?" "\n" xxhash_notice "${xxhash_notice}")
string(STRIP "${xxhash_notice}" xxhash_notice)
file(READ ${root}/LICENSE licence)
configure_file(copyright.in copyright @ONLY)
install(FILES ${root}/README.md ${root}/LICENSE ${CMAKE_CURRENT_BINARY_DIR}/copyright DESTINATION ${FREDNET_DOC_DIR})
install(DIRECTORY ${root}/docs ${root}/samples DESTINATION ${FREDNET_DOC_DIR}
  PATTERN *.safetensors EXCLUDE PATTERN *.aux.xml EXCLUDE PATTERN classes EXCLUDE)
if(FREDNET_GDAL)
  install(DIRECTORY ${root}/qgis/frednet DESTINATION ${CMAKE_INSTALL_DATADIR}/qgis/python/plugins
    PATTERN __pycache__ EXCLUDE)
endif()

include(CMakePackageConfigHelpers)
set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/frednet)
write_basic_package_version_file(frednet-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT frednet-targets NAMESPACE frednet:: DESTINATION ${cmake_folder})
install(FILES library/frednet-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/frednet-config-version.cmake
  DESTINATION ${cmake_folder})

file(RELATIVE_PATH up_to_prefix /prefix/${CMAKE_INSTALL_LIBDIR}/pkgconfig /prefix)
string(REGEX REPLACE "/$" "" up_to_prefix ${up_to_prefix})
configure_file(library/frednet.pc.in frednet.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/frednet.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(FREDNET_DEB)
  add_subdirectory(debian)
endif()
