cmake_minimum_required(VERSION 3.18...3.31)
project(ccm LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(Threads REQUIRED)
find_package(nanobind CONFIG REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS ccm/core/*.cpp)
nanobind_add_module(native NOMINSIZE ${sources})
target_include_directories(native PRIVATE ccm/core)
target_link_libraries(native PRIVATE Threads::Threads)
install(TARGETS native LIBRARY DESTINATION ccm/core)
