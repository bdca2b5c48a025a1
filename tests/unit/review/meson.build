unit_tests += ['review/terminal', 'review/render', 'review/select']
