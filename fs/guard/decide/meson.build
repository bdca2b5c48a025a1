guard_decide = declare_dependency(
  link_with: static_library(
    'guard_decide',
    'agent_gitdirs.c',
    'approved.c',
    'compare.c',
    'decide.c',
    'git_config.c',
    'git_names.c',
    'grants.c',
    'objects.c',
    'reservations.c',
    'stock.c',
  'stock_hooks.c',
    dependencies: [guard_view, commits],
  ),
  dependencies: [guard_view, commits],
)
