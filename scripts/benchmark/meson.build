# cold.py compiles a copy of its own. This one is for the compiler's warnings and for clang-tidy.
executable('passthrough', 'passthrough.c', dependencies: fuse, build_by_default: not get_option('tests').disabled())
