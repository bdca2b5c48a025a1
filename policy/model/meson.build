model_sources = files(
  'aliases.c',
  'answers.c',
  'chain.c',
  'checkout.c',
  'classification.c',
  'classify.c',
  'focus.c',
  'globs.c',
  'host_names.c',
  'inherited.c',
  'model.c',
  'patterns.c',
  'promotion.c',
  'reading.c',
  'repository.c',
  'tools.c',
  'trust_sources.c',
  'worktree.c',
)

model_needs = [git, judge, references]
policy = declare_dependency(
  link_with: static_library('model', model_sources, dependencies: model_needs),
  dependencies: model_needs,
)
