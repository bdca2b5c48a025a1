cli_term = declare_dependency(
  link_with: static_library('cli_term', 'patch.c', 'phrase.c', 'terminal.c', dependencies: base),
  dependencies: base,
)
