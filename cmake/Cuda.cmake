# Enables the CUDA language if FREDNET_CUDA asks for it, or is AUTO and everything is there.
find_package(CUDAToolkit 12)
find_package(CuDNN)
if(CUDAToolkit_FOUND AND CuDNN_FOUND)
  # nvcc may refuse the system's C++ compiler, which must not stop the rest of the build.
  include(CheckLanguage)
  set(ENV{CUDACXX} ${CUDAToolkit_NVCC_EXECUTABLE})
  check_language(CUDA)
endif()

if(CUDAToolkit_FOUND AND CuDNN_FOUND AND CMAKE_CUDA_COMPILER)
  # Machine code for Turing and each later family that the compiler knows, and PTX for newer cards.
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND "$ENV{CUDAARCHS}" STREQUAL "")
    set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 86-real 89-real 90)
    if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
      list(APPEND CMAKE_CUDA_ARCHITECTURES 100-real 120-real)
    endif()
  endif()
  enable_language(CUDA)
elseif(FREDNET_CUDA STREQUAL AUTO)
  message(STATUS "Building without the CUDA module, which needs a working nvcc 12 or later, and cuDNN 9")
else()
  message(FATAL_ERROR "The CUDA module needs a working nvcc 12 or later, and cuDNN 9")
endif()
