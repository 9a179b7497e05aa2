# Without libFuzzer the targets are only compiled, which keeps them in step with the code.
foreach(parser class_file descriptor model options)
  if(FREDNET_SANITIZE MATCHES fuzzer)
    frednet_test_program(fuzz_${parser} fuzz/${parser}.c frednet_training)
    target_link_options(fuzz_${parser} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz_${parser} OBJECT fuzz/${parser}.c)
    target_link_libraries(fuzz_${parser} PRIVATE frednet_training)
  endif()
endforeach()
target_link_options(fuzz_descriptor PRIVATE LINKER:--wrap=VSIStatExL)

add_executable(failing_writes faults/failing_writes.c)
target_link_libraries(failing_writes PRIVATE Threads::Threads)
frednet_output(failing_writes tests)

# The command and the driver, linked again from the same objects. They are given their model, so they may lie anywhere.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS faults/failing_allocations.c)
file(STRINGS faults/failing_allocations.c wrapped REGEX "^WRAP")
list(TRANSFORM wrapped REPLACE "^[^,]*, ([A-Za-z0-9_]+).*" "LINKER:--wrap=\\1")
add_library(failing_allocations OBJECT faults/failing_allocations.c)
target_link_options(failing_allocations INTERFACE ${wrapped})

add_executable(frednet_short_of_memory $<TARGET_OBJECTS:frednet_command>)
target_link_libraries(frednet_short_of_memory PRIVATE failing_allocations frednet_training)
frednet_output(frednet_short_of_memory tests)

add_library(driver_short_of_memory MODULE $<TARGET_OBJECTS:gdal_FreDNet>)
target_link_libraries(driver_short_of_memory PRIVATE failing_allocations frednet_raster)
set_target_properties(driver_short_of_memory PROPERTIES PREFIX "" OUTPUT_NAME gdal_FreDNet)
frednet_output(driver_short_of_memory tests/short_of_memory EXPORTS ${PROJECT_SOURCE_DIR}/gdal_plugin/exports.map)
