project(
  'writeguard',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized', 'b_pie=true'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-D_FILE_OFFSET_BITS=64',
  '-DFUSE_USE_VERSION=35',
  '-DWG_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wformat=2',
    '-Wmissing-prototypes',
    '-Wno-missing-field-initializers',
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wvla',
    '-Wwrite-strings',
    '-fcf-protection',
    '-fstack-clash-protection',
    '-fstack-protector-strong',
  ),
  language: 'c',
)
if get_option('optimization') not in ['0', 'plain'] and get_option('b_sanitize') == 'none'
  add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2', language: 'c')
endif
if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif
add_project_link_arguments('-Wl,-z,relro,-z,now,-z,noexecstack', language: 'c')

headers = include_directories('include')
curl = dependency('libcurl', include_type: 'system')
fuse = dependency('fuse3', version: '>= 3.14', include_type: 'system')
git2 = dependency('libgit2', version: '>= 1.5', include_type: 'system')
gnutls = dependency('gnutls', include_type: 'system')
inih = dependency('inih', include_type: 'system')
json = dependency('json-c', include_type: 'system')
microhttpd = dependency('libmicrohttpd', version: '>= 0.9.73', include_type: 'system')
nettle = dependency('nettle', include_type: 'system')
seccomp = dependency('libseccomp', include_type: 'system')
zlib = dependency('zlib', include_type: 'system')
threads = dependency('threads')
yaml = dependency('yaml-0.1', include_type: 'system')

# Dependencies point one way: cli -> fs -> policy.
subdir('policy')
subdir('fs')
subdir('cli')
subdir('docs')
subdir('packaging')
subdir('scripts/benchmark')
subdir('tests')
