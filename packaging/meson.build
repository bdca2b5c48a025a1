installed_wgctl = get_option('prefix') / get_option('bindir') / 'wgctl'

configure_file(
  input: 'writeguard@.service.in',
  output: 'writeguard@.service',
  configuration: {'wgctl': installed_wgctl},
  install_dir: get_option('systemd_unit_dir'),
)

# What mount(8) runs for an fstab line of type fuse.writeguard.
install_symlink('mount.fuse.writeguard', pointing_to: installed_wgctl, install_dir: get_option('sbindir'))
