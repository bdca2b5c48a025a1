/* The seccomp filters, as the BPF programs that bubblewrap loads. */
#pragma once

#include "wg/base.h"

/* The system calls that exist inside. All others fail with ENOSYS, which programs know how to take. */
int filter_write_allowlist(int fd);
/* The arguments that are refused to calls on that list. libseccomp cannot put both in one filter. */
int filter_write_arguments(int fd);
