# These need HTTP or archive code, which the core library does not link.
set(ORTUNE_SUBLAYERS store/archive store/fetch runtimes/install)

ortune_layer(base LIBRARIES fmt::fmt nlohmann_json::nlohmann_json PkgConfig::icu
                            PkgConfig::utf8proc PkgConfig::xxhash tomlplusplus::tomlplusplus
                            Threads::Threads ${CMAKE_DL_LIBS})
ortune_layer(store USES base)
ortune_layer(hardware USES base LIBRARIES PkgConfig::cpuinfo)
ortune_layer(graph USES base LIBRARIES ortune::onnx_proto)
ortune_layer(models USES store graph)
ortune_layer(runtimes USES store hardware)
ortune_layer(ort USES base)
ortune_layer(providers USES hardware)
ortune_layer(kernels USES ort hardware)
ortune_layer(schema USES base)
ortune_layer(plan USES models providers schema)
ortune_layer(engine USES plan runtimes ort kernels)
ortune_layer(pipeline USES engine)
ortune_layer(media USES models LIBRARIES PkgConfig::kissfft PkgConfig::pcre2)
ortune_layer(tasks USES pipeline media LIBRARIES ZLIB::ZLIB)
ortune_layer(config USES tasks)
ortune_layer(convert USES tasks)
ortune_layer(measure USES tasks)
ortune_layer(tune USES measure LIBRARIES Boost::headers)
ortune_layer(workflows USES tune config)
ortune_layer(store/archive USES base LIBRARIES PkgConfig::archive ZLIB::ZLIB)
ortune_layer(store/fetch USES store LIBRARIES CURL::libcurl OpenSSL::Crypto)
ortune_layer(runtimes/install USES runtimes ort store/archive store/fetch)
ortune_layer(io USES store/archive LIBRARIES PkgConfig::jpeg PkgConfig::png PkgConfig::pcre2
                                             ortune_codec_headers)
ortune_layer(worker USES workflows runtimes/install)
# The fronts call the shared library. They may include its headers, and link what it exports.
ortune_layer(server USES base SEES ${workflows_ALLOWED} LIBRARIES Boost::headers ZLIB::ZLIB)
ortune_layer(interop USES base SEES ${workflows_ALLOWED} LIBRARIES Boost::headers)
ortune_layer(capi USES interop)
ortune_layer(cli USES interop server SEES convert LIBRARIES CLI11::CLI11)
ortune_layer(python USES interop)

# O2 is for code that runs for each token, pixel, sample or model call. O1 is for code that runs for
# each request or graph node, and Og for the rest. Ninja starts the libraries in this order, so
# those that take longest come first.
ortune_library(O2 tasks pipeline)
ortune_library(O1 server)
ortune_library(O1 graph)
ortune_library(Og workflows config measure tune)
ortune_library(O2 engine)
ortune_library(O2 media)
ortune_library(Og plan hardware models providers runtimes schema store)
ortune_library(Og cli)
ortune_library(O2 base)
ortune_library(O2 io)
ortune_library(O1 interop)
ortune_library(Og worker runtimes/install store/fetch)
ortune_library(O2 kernels ort)
ortune_library(O1 capi)
ortune_library(O2 store/archive)
ortune_library(Og convert)

set(ORTUNE_CORE base convert engine graph kernels media plan tasks workflows)
set(ORTUNE_CORE ${ORTUNE_CORE} PARENT_SCOPE)

# The exporter's Python code is compiled in, so that `convert` works however ortune is installed.
file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/convert/python
     convert/python/*.py convert/python/*.txt)
set(rows "")
foreach(script IN LISTS scripts)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS convert/python/${script})
  file(READ convert/python/${script} text)
  string(APPEND rows "{\"${script}\", R\"python(${text})python\"},\n")
endforeach()
file(CONFIGURE OUTPUT embedded/convert_python.inc CONTENT "@rows@" @ONLY)
target_include_directories(ortune_convert PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)

ortune_add_simd(ortune_kernels)
set_source_files_properties(base/version.cpp PROPERTIES
  COMPILE_DEFINITIONS ORTUNE_VERSION="${PROJECT_VERSION}" SKIP_PRECOMPILE_HEADERS ON)
if(ORTUNE_SANITIZE STREQUAL "thread")  # ThreadSanitizer does not understand Asio's fences.
  target_compile_definitions(ortune_server PUBLIC BOOST_ASIO_DISABLE_FENCED_BLOCK)
endif()

function(ortune_shared_library name output)
  add_library(${name} SHARED)
  target_include_directories(${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                            $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_compile_features(${name} PUBLIC cxx_std_20)
  set_target_properties(${name} PROPERTIES OUTPUT_NAME ${output})
  if(NOT SKBUILD)  # A wheel cannot hold links.
    set_target_properties(${name} PROPERTIES
      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
  endif()
  if(NOT APPLE AND NOT WIN32)
    target_link_options(${name} PRIVATE
      LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
  endif()
endfunction()

ortune_shared_library(ortune ortune)
ortune_link_objects(ortune ${ORTUNE_CORE} interop capi)
add_dependencies(ortune ortune_includes)
add_library(ortune::ortune ALIAS ortune)

# The core library comes first, so that only hidden helpers are taken from the static layers.
ortune_shared_library(ortune-io ortune_io)
target_link_libraries(ortune-io PUBLIC ortune)
ortune_link_objects(ortune-io io)
set_target_properties(ortune-io PROPERTIES EXPORT_NAME io)
add_library(ortune::io ALIAS ortune-io)

add_executable(ortune-worker)
ortune_link_objects(ortune-worker ${ORTUNE_CORE} worker)
set_target_properties(ortune-worker PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/ortune)
add_dependencies(ortune ortune-worker)

add_executable(ortune-cli)
target_link_libraries(ortune-cli PRIVATE ortune::io)
ortune_link_objects(ortune-cli base cli interop server)
set_target_properties(ortune-cli PROPERTIES OUTPUT_NAME ortune)
