/* wgctl unmount */
#include <getopt.h>
#include <stdio.h>

#include "cli.h"
#include "wg/daemon.h"

static const char help[] = "Usage: wgctl unmount [--lazy] MOUNTPOINT\n\n"
                           "Ends a mount. What is held stays, and can be reviewed without one.\n\n"
                           "  -l, --lazy  end it even while it is in use\n";

int cmd_unmount(int argc, char **argv) {
    static const struct option table[] = {
        {"lazy", no_argument, NULL, 'l'}, {"help", no_argument, NULL, 'h'}, {0}};
    bool lazy = false;
    for (int option; (option = cli_option(argc, argv, "lh", table)) != -1; lazy = true) {
        if (option == '?')
            return CLI_USAGE;
        if (option == 'h')
            return fputs(help, stdout) < 0;
    }
    if (argc - optind != 1)
        return cli_usage(argv[0], "unmount takes one mountpoint");
    wg_error error;
    return wg_daemon_stop(argv[optind], lazy, &error) < 0 ? cli_fail("%s", error.message) : CLI_OK;
}
