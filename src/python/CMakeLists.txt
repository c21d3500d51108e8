find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED NO_CMAKE_FIND_ROOT_PATH)

# A wheel uses the stable ABI. The part of nanobind that cannot is the package nanobind-backend.
if(SKBUILD_SABI_VERSION)
  set(linkage BACKEND_MODULE nanobind_backend)
else()
  set(linkage NB_STATIC)
endif()
nanobind_add_module(ortune-python ${linkage} NB_DOMAIN ortune NB_SUPPRESS_WARNINGS NOMINSIZE
                    arrays.cpp module.cpp)
target_link_libraries(ortune-python PRIVATE ortune::io ortune_interop)
set(package ${PROJECT_BINARY_DIR}/python/ortune)
set_target_properties(ortune-python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
if(TARGET nanobind-static)
  set_target_properties(nanobind-static PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
endif()

# With build/python on its path, Python runs the checkout's sources.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/ortune ortune/*.py)
foreach(name IN LISTS sources)
  get_filename_component(folder ${package}/${name} DIRECTORY)
  file(MAKE_DIRECTORY ${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/ortune/${name} ${package}/${name} SYMBOLIC COPY_ON_ERROR)
endforeach()
