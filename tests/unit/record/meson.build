unit_tests += ['record/audit', 'record/recorder', 'record/undo', 'record/arguments']
