# The packages frednet and frednet-cuda. scripts/package chooses Debian's folders.
set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/finish.cmake)
set(CPACK_FREDNET_SOURCE ${PROJECT_SOURCE_DIR})
set(CPACK_FREDNET_COPYRIGHT ${PROJECT_BINARY_DIR}/packaging/copyright)
set(CPACK_PACKAGE_NAME frednet)
set(CPACK_PACKAGE_CONTACT "The FreDNet for GDAL contributors" CACHE STRING "The packages' Maintainer field")
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# So that apt takes the same release, built for a newer GDAL, for an upgrade.
string(REGEX MATCH "^[0-9]+\\.[0-9]+" gdal_release ${GDAL_VERSION})
set(CPACK_DEBIAN_PACKAGE_VERSION ${PROJECT_VERSION}+gdal${gdal_release})

set(CPACK_DEBIAN_MAIN_PACKAGE_NAME frednet)
set(CPACK_DEBIAN_MAIN_PACKAGE_RECOMMENDS "gdal-bin, fonts-dejavu-core")
set(CPACK_DEBIAN_MAIN_PACKAGE_SUGGESTS "qgis, python3-qgis, frednet-cuda")
file(GENERATE OUTPUT shlibs CONTENT "libfrednet $<TARGET_PROPERTY:frednet,SOVERSION> frednet (>= ${PROJECT_VERSION})\n")
set(CPACK_DEBIAN_MAIN_PACKAGE_CONTROL_EXTRA
  ${CMAKE_CURRENT_SOURCE_DIR}/prerm ${CMAKE_CURRENT_SOURCE_DIR}/triggers ${CMAKE_CURRENT_BINARY_DIR}/shlibs)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_MAIN_DESCRIPTION "\
A GDAL driver that turns an orthophoto of any size into a seamless class map,
the frednet command that maps, trains and measures areas, a default model,
a QGIS Processing plugin, and the C library with its header.")

set(CPACK_DEBIAN_CUDA_PACKAGE_NAME frednet-cuda)
set(CPACK_DEBIAN_CUDA_PACKAGE_DEPENDS "frednet (= ${CPACK_DEBIAN_PACKAGE_VERSION})")
# NVIDIA's names. cuDNN often comes from an archive instead, which apt knows nothing of.
set(cuda ${CUDAToolkit_VERSION_MAJOR})
set(CPACK_DEBIAN_CUDA_PACKAGE_RECOMMENDS "libcudnn9-cuda-${cuda}, libcublas-${cuda}-${CUDAToolkit_VERSION_MINOR}")
set(CPACK_DEBIAN_CUDA_DESCRIPTION "\
The module with which FreDNet maps and trains on NVIDIA GPUs. It needs
NVIDIA's driver, and cuDNN 9 and cuBLAS for CUDA ${cuda}.")
foreach(library IN LISTS CUDNN_LIBRARIES)
  cmake_path(GET library PARENT_PATH folder)
  list(APPEND CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${folder})
endforeach()

include(CPack)
