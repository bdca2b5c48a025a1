cli_sources += files(
  'card.c',
  'cmd_allow.c',
  'cmd_approve.c',
  'cmd_diff.c',
  'cmd_reject.c',
  'cmd_request.c',
  'cmd_status.c',
  'confirm.c',
  'content.c',
  'decide.c',
  'edit.c',
  'environment.c',
  'listing.c',
  'patch.c',
  'phrase.c',
  'review.c',
  'runs.c',
  'select.c',
  'session.c',
  'terminal.c',
  'travel.c',
)

share = get_option('datadir')
install_data('../completions/wgctl.bash', install_dir: share / 'bash-completion/completions', rename: 'wgctl')
install_data('../completions/wgctl.fish', install_dir: share / 'fish/vendor_completions.d')
# Debian's zsh looks in another folder for what is installed under /usr.
debian = get_option('prefix') == '/usr' and import('fs').exists('/etc/debian_version')
install_data('../completions/_wgctl', install_dir: share / 'zsh' / (debian ? 'vendor-completions' : 'site-functions'))
