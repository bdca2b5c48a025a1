fs_daemon = declare_dependency(
  link_with: static_library(
    'daemon',
    'confine.c',
    'daemon.c',
    'launch.c',
    'monitor.c',
    'mountpoint.c',
    'notify.c',
    'requests.c',
    'runs.c',
    'server.c',
    'turns.c',
    'wake.c',
    dependencies: [fs_control, fs_fuse],
  ),
  dependencies: [fs_control, fs_fuse],
)
