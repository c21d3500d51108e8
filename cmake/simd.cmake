# Each instruction set is one file with flags of its own. The processor picks among them at run time.

function(ortune_add_simd_file target name)
  set(file ${PROJECT_SOURCE_DIR}/src/kernels/simd/${name}.cpp)
  target_sources(${target} PRIVATE ${file})
  set_source_files_properties(${file} PROPERTIES
    COMPILE_OPTIONS "-O2;-ffp-contract=fast;${ARGN}" SKIP_UNITY_BUILD_INCLUSION ON
    SKIP_PRECOMPILE_HEADERS ON)
endfunction()

function(ortune_add_simd target)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
    ortune_add_simd_file(${target} avx2 -mavx2 -mfma)
    ortune_add_simd_file(${target} avx_vnni -mavx2 -mfma -mavxvnni)
    ortune_add_simd_file(${target} avx512 -mavx512f -mavx512bw -mfma)
    ortune_add_simd_file(${target} avx512_vnni -mavx512f -mavx512vnni -mfma)
    target_compile_definitions(${target} PRIVATE ORTUNE_X86_KERNELS)
  elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$")
    ortune_add_simd_file(${target} neon_dot -march=armv8.2-a+dotprod)
    target_compile_definitions(${target} PRIVATE ORTUNE_ARM_KERNELS)
  endif()
endfunction()
