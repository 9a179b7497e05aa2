# cuDNN 9: beside the CUDA toolkit, in the system, or under CuDNN_ROOT. Python's packages have no libcudnn.so.
find_path(CUDNN_INCLUDE_DIR cudnn.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
set(cudnn_variables CUDNN_INCLUDE_DIR)
set(CUDNN_LIBRARIES)
# The first is wherever libcudart was found, which may be a link in another folder.
set(toolkit_folders ${CUDAToolkit_LIBRARY_DIR} ${CUDAToolkit_BIN_DIR}/../lib64 ${CUDAToolkit_BIN_DIR}/../lib)
foreach(part cudnn cudnn_graph cudnn_ops cudnn_cnn)
  find_library(CUDNN_${part} lib${part}.so.9 HINTS ${toolkit_folders})
  list(APPEND cudnn_variables CUDNN_${part})
  list(APPEND CUDNN_LIBRARIES ${CUDNN_${part}})
endforeach()

# cuDNN loads this by name when it first needs it. Python's packages keep the one that suits it nearby.
cmake_path(GET CUDNN_cudnn PARENT_PATH cudnn_folder)
find_library(CUDNN_cublasLt NAMES libcublasLt.so.13 libcublasLt.so.12 NAMES_PER_DIR
  HINTS ${cudnn_folder}/../../cu13/lib ${cudnn_folder}/../../cublas/lib ${cudnn_folder} ${toolkit_folders})
if(CUDNN_cublasLt)
  list(APPEND CUDNN_LIBRARIES ${CUDNN_cublasLt})
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(CuDNN REQUIRED_VARS ${cudnn_variables})
