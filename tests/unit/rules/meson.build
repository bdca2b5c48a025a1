unit_tests += ['rules/glob', 'rules/layers', 'rules/match', 'rules/saved', 'rules/syntax']
