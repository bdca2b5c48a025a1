# Each man/NAME.SECTION.scd is a man page.
scdoc = find_program('scdoc', required: get_option('man'))
pages = run_command('find', meson.current_source_dir(), '-name', '*.scd', '-printf', '%P\n', check: true)

if scdoc.found()
  foreach page : pages.stdout().split()
    custom_target(
      input: page,
      output: '@BASENAME@',
      command: scdoc,
      feed: true,
      capture: true,
      install: true,
      install_dir: get_option('mandir') / 'man' + page.split('.')[-2],
    )
  endforeach
endif
