check = dependency('check', include_type: 'system', required: false)
if check.found()
  subdir('unit')
endif
