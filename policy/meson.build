base_sources = files(
  'base/base.c',
  'base/buf.c',
  'base/confine.c',
  'base/disk.c',
  'base/hash.c',
  'base/io.c',
  'base/json.c',
  'base/map.c',
  'base/path.c',
  'base/socket.c',
  'base/spread.c',
    'base/text.c',
  'base/tree.c',
  'base/warn.c',
)
base_needs = [json, nettle, seccomp, threads]
base = declare_dependency(
  link_with: static_library('base', base_sources, include_directories: headers, dependencies: base_needs),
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
