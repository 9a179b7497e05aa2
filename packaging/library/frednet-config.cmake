include("${CMAKE_CURRENT_LIST_DIR}/frednet-targets.cmake")
