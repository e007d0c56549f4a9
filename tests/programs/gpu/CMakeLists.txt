# Builds the Kokkos program of scripts/gpu-check against a Kokkos that has the CUDA back end.
cmake_minimum_required(VERSION 3.16)
project(gpu_check CXX)
find_package(Kokkos REQUIRED)
add_executable(streams streams.cpp)
target_link_libraries(streams Kokkos::kokkos)
