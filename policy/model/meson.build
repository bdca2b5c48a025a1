policy_sources += files(
  'classify.c',
  'model.c',
  'pointer.c',
  'promotion.c',
  'reading.c',
  'repository.c',
  'seeds.c',
)
