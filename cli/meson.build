cli_sources = files('cli.c')
# Each group of commands lists its own files.
subdir('mount')
subdir('review')
subdir('inspect')
subdir('record')
subdir('sandbox')

cli = declare_dependency(
  link_with: static_library('cli', cli_sources, dependencies: [fs, seccomp]),
  include_directories: include_directories('.'),
  dependencies: [fs, seccomp],
)
wgctl = executable('wgctl', 'main.c', dependencies: cli, install: true)
