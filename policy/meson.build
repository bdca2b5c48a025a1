base_sources = files(
  'base/base.c',
  'base/buf.c',
  'base/confine.c',
  'base/disk.c',
  'base/hash.c',
  'base/io.c',
  'base/json.c',
  'base/libgit2.c',
  'base/map.c',
  'base/path.c',
  'base/socket.c',
  'base/spread.c',
    'base/text.c',
  'base/tree.c',
  'base/warn.c',
)
# libgit2 is not linked: see include/wg/libgit2.h.
base_needs = [git2.partial_dependency(compile_args: true), json, nettle, seccomp, threads]
base = declare_dependency(
  link_with: static_library(
    'base',
    base_sources,
    c_args: '-DWG_LIBGIT2_FOLDER="@0@"'.format(git2.get_variable('libdir')),
    include_directories: headers,
    dependencies: base_needs,
  ),
  include_directories: headers,
  dependencies: base_needs,
)

subdir('rules')
subdir('syntax')
subdir('judge')
subdir('git')
subdir('references')
subdir('model')
subdir('commits')
