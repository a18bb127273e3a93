cmake_minimum_required(VERSION 3.13)
project(user C)

find_package(PkgConfig REQUIRED)
pkg_check_modules(UNSPOOL REQUIRED IMPORTED_TARGET unspool)

add_executable(shared native.c)
target_link_libraries(shared PkgConfig::UNSPOOL)

add_executable(static native.c)
target_compile_options(static PRIVATE ${UNSPOOL_STATIC_CFLAGS})
target_link_libraries(static -static ${UNSPOOL_STATIC_LDFLAGS})
