# The pinned build environment that ./dev creates under .env/.
name: jobfit
channels:
  - conda-forge
dependencies:
  # Compiler and build tools. The 2.17 sysroot lets the programs start on old clusters.
  - gxx_linux-64=16.2
  - sysroot_linux-64=2.17
  - cmake=4.4.4
  - ninja=1.13.2
  - ccache=4.14
  - nodejs=26.10
  # Libraries
  - cli11=2.7.2
  - tomlplusplus=3.3.0
  - nlohmann_json=3.12.0
  - libduckdb=1.5.1
  - ftxui=6.1.9
  - simdjson=4.6.11
  - pugixml=1.15
  - libarchive=3.8.7=lgpl* # The latest build without liblzo2, which is under the GPL.
  - libcurl=8.23.0
  - openssl=3.6.5
  - zstd=1.5.7
  - cpp-httplib=0.43.2
  - inja=3.5.0
  - cuda-nvml-dev=13.2.51 # Only for nvml.h. The library comes with the driver, at run time.
  # Tests and linters
  - gtest=1.18.0
  - clang-tools=22
  - clangxx=22
  - compiler-rt=22
  - shellcheck
  - tmux
  - lua
  - ruff
  - mypy
  - python=3.14
  - pytest
  - pytest-xdist
  - aiosmtpd
