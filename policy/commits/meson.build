commits_sources = files(
  'ancestry.c',
  'checkout.c',
  'commit.c',
  'edit.c',
  'existing.c',
  'helper.c',
  'objects.c',
  'pack.c',
  'revision.c',
  'server.c',
  'tracks.c',
  'trees.c',
  'verify_loose.c',
  'verify_pack.c',
)
commits = declare_dependency(
  link_with: static_library('commits', commits_sources, dependencies: [policy, zlib]),
  dependencies: [policy, zlib],
)
