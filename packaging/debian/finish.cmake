# CPack runs this on the staged packages: the documents that Debian's policy asks for, compressed as it asks.
function(compress source target)
  execute_process(COMMAND gzip -9n INPUT_FILE ${source} OUTPUT_FILE ${target} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

foreach(component IN LISTS CPACK_COMPONENTS_ALL)
  string(TOUPPER ${component} key)
  set(documents ${CPACK_TEMPORARY_DIRECTORY}/${component}/usr/share/doc/${CPACK_DEBIAN_${key}_PACKAGE_NAME})
  file(COPY ${CPACK_FREDNET_COPYRIGHT} DESTINATION ${documents} NO_SOURCE_PERMISSIONS)
  compress(${CPACK_FREDNET_SOURCE}/CHANGELOG.md ${documents}/changelog.gz)
endforeach()

set(share ${CPACK_TEMPORARY_DIRECTORY}/main/usr/share)
compress(${share}/man/man1/frednet.1 ${share}/man/man1/frednet.1.gz)
file(REMOVE ${share}/man/man1/frednet.1)
