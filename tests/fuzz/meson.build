# Each fuzz_NAME.c is a target. scripts/fuzz configures afresh, so it finds a new one.
found = run_command('find', meson.current_source_dir(), '-name', 'fuzz_*.c', '-printf', '%P\n', check: true)
fuzz_sources = found.stdout().split()

if get_option('fuzz')
  foreach source : fuzz_sources
    executable(source.split('.')[0], source, dependencies: cli, link_args: '-fsanitize=fuzzer')
  endforeach
elif fuzz_sources.length() > 0
  # Gives clang-tidy and editors their compile commands.
  static_library('fuzz', fuzz_sources, dependencies: cli, build_by_default: false)
endif
