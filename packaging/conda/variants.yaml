# What conda-forge's qgis 3.44.7 is built with. `--variant NAME=VERSION` replaces any of these.
libgdal_core: ["3.12.2"]
proj: ["9.7"]
libsqlite: ["3.51"]

c_compiler_version: ["16"]
cxx_compiler_version: ["16"]
c_stdlib: [sysroot]
c_stdlib_version: ["2.28"]
cuda_compiler: [cuda-nvcc]
# `--variant cuda_compiler_version=13.0` also builds frednet-cuda.
cuda_compiler_version: [None]
