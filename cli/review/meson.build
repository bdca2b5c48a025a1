cli_sources += files(
  'cmd_approve.c',
  'cmd_status.c',
  'decide.c',
  'listing.c',
  'phrase.c',
  'review.c',
  'select.c',
  'terminal.c',
  'travel.c',
)
