# find_package(buddyheap) gives these targets:
#   buddyheap::buddyheap, buddyheap::static           replace malloc, and have all of buddyheap.h
#   buddyheap::nomalloc, buddyheap::nomalloc_static   leave malloc alone
if(TARGET buddyheap::buddyheap)
  return()
endif()

include(CMakeFindDependencyMacro)
find_dependency(Threads)

function(_buddyheap_import name kind file)
  get_filename_component(prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(buddyheap::${name} ${kind} IMPORTED)
  set_target_properties(buddyheap::${name} PROPERTIES
    IMPORTED_LOCATION "${prefix}/lib/${file}"
    INTERFACE_INCLUDE_DIRECTORIES "${prefix}/include"
    INTERFACE_LINK_LIBRARIES Threads::Threads
    INTERFACE_LINK_OPTIONS "${ARGN}")
endfunction()

# Linkers would drop the library from a program that reaches malloc only through others, as C++ programs do.
_buddyheap_import(buddyheap SHARED libbuddyheap.so LINKER:--no-as-needed)
_buddyheap_import(static STATIC libbuddyheap.a LINKER:--undefined=malloc)
_buddyheap_import(nomalloc SHARED libbuddyheap-nomalloc.so)
_buddyheap_import(nomalloc_static STATIC libbuddyheap-nomalloc.a)
