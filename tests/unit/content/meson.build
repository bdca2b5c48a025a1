unit_tests += ['content/references', 'content/judge', 'content/shell']
