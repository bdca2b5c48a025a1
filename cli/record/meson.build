cli_sources += files('arguments.c', 'cmd_log.c', 'cmd_undo.c')
