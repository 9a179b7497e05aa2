# For rattler-build. scripts/package runs it, and reads the version from CMakeLists.txt.
context:
  version: ${{ env.get("FREDNET_VERSION") }}

recipe:
  name: frednet
  version: ${{ version }}

source:
  path: ../..

outputs:
  - package:
      name: frednet
    build:
      string: gdal${{ libgdal_core | version_to_buildstring }}_h${{ hash }}_0
      skip: not linux
      script:
        - cmake -B build -G Ninja $CMAKE_ARGS -DFREDNET_CUDA=OFF
        - cmake --build build --parallel $CPU_COUNT
        - cmake --install build --strip
    requirements:
      build:
        - ${{ compiler("c") }}
        - ${{ compiler("cxx") }}
        - ${{ stdlib("c") }}
        - cmake >=4.4
        - ninja
      # These bring their own pins for running. GDAL's holds it to one minor version, as a driver needs.
      host: [libgdal-core, proj, json-c, libsqlite, libtiff, cairo, xxhash]
      ignore_run_exports:
        from_package: [xxhash]
    tests:
      - package_contents:
          bin: [frednet]
          lib: [frednet]
          include: [frednet.h]
          files:
            - lib/gdalplugins/gdal_FreDNet.so
            - share/frednet/default.safetensors
            - share/qgis/python/plugins/frednet/metadata.txt
      - script:
          - frednet --version
          - gdal_translate -oo GSD=NATIVE FREDNET:$PREFIX/share/doc/frednet/samples/ortho.tif map.tif
    about:
      summary: Land-cover maps from orthophotos, as a GDAL driver, a command and a QGIS plugin
      license: MIT AND GPL-2.0-or-later AND BSD-2-Clause
      license_file: build/packaging/copyright

  - package:
      name: frednet-cuda
    build:
      string: cuda${{ cuda_compiler_version | version_to_buildstring }}_h${{ hash }}_0
      skip: not linux or cuda_compiler_version == "None"
      script:
        env:
          CUDAARCHS: ${{ env.get("CUDAARCHS", default="") }}
        content:
          - cmake -B build -G Ninja $CMAKE_ARGS -DFREDNET_CUDA=ON -DFREDNET_GDAL=OFF
          - cmake --build build --parallel $CPU_COUNT --target frednet_cuda
          - cmake --install build --strip --component cuda
    requirements:
      build:
        # Whichever nvcc accepts.
        - gcc_${{ target_platform }} >=13
        - gxx_${{ target_platform }} >=13
        - ${{ compiler("cuda") }}
        - ${{ stdlib("c") }}
        - cmake >=4.4
        - ninja
      host:
        - cuda-version ${{ cuda_compiler_version }}.*
        - cuda-cudart-static
        - libcudnn-dev 9.*
        - libcublas
        - json-c
        - xxhash
      run:
        - frednet ==${{ version }}
        - libcublas
      ignore_run_exports:
        from_package: [xxhash]
    tests:
      # Loading it finds every library that it needs, and takes no GPU.
      - script:
          - LD_PRELOAD=$PREFIX/lib/frednet/frednet_cuda.so env true 2>&1 | (! grep .)
    about:
      summary: The module with which FreDNet maps and trains on NVIDIA GPUs
      license: MIT AND BSD-2-Clause AND LicenseRef-NVIDIA-End-User-License-Agreement
      license_file: build/packaging/copyright
