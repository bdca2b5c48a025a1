cli_sources += files('cmd_mount.c', 'cmd_unmount.c')
