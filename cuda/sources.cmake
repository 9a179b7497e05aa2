# The tests build these a second time, against a stand-in for CUDA and cuDNN.
set(cuda_host_sources backend.c convolution.c device.c lane.c operations.c queue.c weights.c
  learning/learner.c learning/passes.c learning/tape.c)
set(cuda_kernel_sources kernels/direct.cu kernels/features.cu kernels/frequency.cu kernels/render.cu
  learning/frequency_gradient.cu learning/loss.cu learning/norm.cu learning/optimiser.cu)
list(TRANSFORM cuda_host_sources PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
list(TRANSFORM cuda_kernel_sources PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
