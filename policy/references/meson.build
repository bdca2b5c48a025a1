references_sources = files(
  'aliased.c',
  'backend.c',
  'builtins.c',
  'calls.c',
  'command.c',
  'direnv.c',
  'editors.c',
  'hooks.c',
  'imports.c',
  'installed.c',
  'keys.c',
  'lines.c',
  'make.c',
  'packages.c',
  'reader.c',
  'references.c',
  'report.c',
  'shell.c',
  'tasks.c',
  'values.c',
  'words.c',
)

references_needs = [rules, syntax]
references = declare_dependency(
  link_with: static_library('references', references_sources, dependencies: references_needs),
  dependencies: references_needs,
)
