fs_sources = files(
  'control/wire.c',
)
subdir('record')

fs = declare_dependency(
  link_with: static_library('fs', fs_sources, dependencies: [policy, fuse]),
  dependencies: [policy, fuse],
)
