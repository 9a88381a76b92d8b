cmake_minimum_required(VERSION 3.18...3.31)
project(ccm LANGUAGES NONE)

option(CCM_SANITIZE "Build under AddressSanitizer and UBSan, with GCC or Clang" OFF)

# After a failure, `messages.after-failure` in pyproject.toml says what to install.
include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
  message(FATAL_ERROR "No working C++ compiler was found.")
endif()
enable_language(CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Some compilers accept the flag for C++20 and lack its library.
include(CheckCXXSourceCompiles)
check_cxx_source_compiles("
  #include <algorithm>
  #include <bit>
  #include <span>
  int main() {
    int items[] = {1, 0};
    std::ranges::sort(std::span<int>(items));
    return std::bit_cast<int>(0.0f);
  }" HAS_CXX20)
if(NOT HAS_CXX20)
  unset(HAS_CXX20 CACHE)
  message(FATAL_ERROR "${CMAKE_CXX_COMPILER} (${CMAKE_CXX_COMPILER_VERSION}) is too old for C++20.")
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(Threads REQUIRED)
find_package(nanobind CONFIG REQUIRED)

if(CCM_SANITIZE)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  add_compile_options(${sanitizers} -Og -g1 -fno-omit-frame-pointer -UNDEBUG -D_GLIBCXX_ASSERTIONS)
  add_link_options(${sanitizers})
  set(keep_symbols NOSTRIP)
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS ccm/core/*.cpp)
# NOMINSIZE keeps the release build's -O3, which nanobind would replace by -Os.
nanobind_add_module(native NOMINSIZE NB_SUPPRESS_WARNINGS ${keep_symbols} ${sources})
# Most of the time for one file goes on the standard headers, so a folder is compiled as one.
foreach(source IN LISTS sources)
  get_filename_component(folder ${source} DIRECTORY)
  get_filename_component(folder ${folder} NAME)
  # Clang's analyzer looks into the included sources only under this name.
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP UnifiedSource_${folder})
endforeach()
set_target_properties(native PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
target_include_directories(native PRIVATE ccm/core)
target_link_libraries(native PRIVATE Threads::Threads)

# A fused multiply-add rounds once where the source rounds twice, so ties between answers would
# break differently from one processor to another.
if(MSVC)
  target_compile_options(native PRIVATE /fp:precise /utf-8)
else()
  target_compile_options(native PRIVATE -ffp-contract=off -Wall -Wextra)
endif()

install(TARGETS native LIBRARY DESTINATION ccm/core)
