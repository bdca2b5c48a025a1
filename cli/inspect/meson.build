cli_sources += files('cmd_explain.c', 'cmd_scan.c', 'inspect.c', 'scan.c', 'scan_revisions.c')
