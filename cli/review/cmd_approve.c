/* wgctl approve: let held changes reach the host. */
#include <getopt.h>

#include "render.h"

static const char help[] = "Usage: wgctl approve [--force] ID|PATH...\n"
                           "       wgctl approve --all --yes\n";

int cmd_approve(int argc, char **argv) {
    static const struct option options[] = {
        {"all", no_argument, NULL, 'a'},
        {"yes", no_argument, NULL, 'y'},
        {"force", no_argument, NULL, 'f'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    wg_auto(decision) how = {.approve = true};
    bool all = false, yes = false;
    for (int option; (option = cli_option(argc, argv, "ayfh", options)) != -1;) {
        if (option == 'h' || option == '?')
            return review_help(option, help);
        all |= option == 'a';
        yes |= option == 'y';
        how.force |= option == 'f';
    }
    if (optind == argc && !(all && yes))
        return cli_usage(argv[0], "name IDs or paths, or use --all --yes");
    wg_auto(review) r = {0};
    wg_auto(selection) chosen = {0};
    bool failed = review_begin(&r) < 0 || review_select(&r, argv + optind, &chosen) < 0 ||
                  review_decide(&r, &chosen, &how) < 0;
    return failed ? CLI_FAILED : CLI_OK;
}
