/* wgctl [-C DIR] COMMAND: the table of commands. */
#include <stdio.h>
#include <unistd.h>

#include "broker/git_helpers.h"
#include "broker/parser_server.h"
#include "cli.h"
#include "wg/objects.h"
#include "wg/path.h"
#include "wg/text.h"

static int diff(int argc, char **argv) {
    return cmd_diff_is_of_run(argc, argv) ? cmd_diff_run(argc, argv) : cmd_diff(argc, argv);
}

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"run", cmd_run, "run a command in a sandbox around the guarded workspace"},
    {"mount", cmd_mount, "serve the guarded workspace at a mountpoint"},
    {"unmount", cmd_unmount, "stop serving it"},
    {"status", cmd_status, "list the changes that wait for review"},
    {"diff", diff, "show them, or with --run all that a run changed"},
    {"approve", cmd_approve, "review them, and let them reach the host"},
    {"reject", cmd_reject, "take them out of the agent's view"},
    {"request", cmd_request, "propose new content for a guarded path"},
    {"allow", cmd_allow, "open a guarded path for a time, or a network host"},
    {"show", cmd_show, "tell what a run did"},
    {"undo", cmd_undo, "restore what the agent deleted or overwrote"},
    {"log", cmd_log, "read and verify the audit log"},
    {"explain", cmd_explain, "say why a path is guarded"},
    {"scan", cmd_scan, "list all that a checkout or a commit would make the host run"},
    {"ps", cmd_ps, "list the live runs and mounts"},
    {"prune", cmd_prune, "remove the stores of workspaces that are gone"},
    {"doctor", cmd_doctor, "check what this machine lacks"},
};

static int print_help(FILE *out) {
    fputs("Usage: wgctl [-C DIR] COMMAND [OPTIONS]\n\n"
          "Holds an agent's writes that would make the host run something, until you approve them.\n\n",
          out);
    for (size_t i = 0; i < WG_COUNT(commands); i++)
        fprintf(out, "  %-9s %s\n", commands[i].name, commands[i].summary);
    fputs("\n  -C DIR     act as if started in DIR\n"
          "  --version  print the version\n\n"
          "`wgctl COMMAND --help` lists a command's options.\n",
          out);
    return out == stdout ? CLI_OK : CLI_USAGE;
}

static int dispatch(int argc, char **argv) {
    const char *names[WG_COUNT(commands) + 1] = {0};
    for (size_t i = 0; i < WG_COUNT(commands); i++) {
        if (wg_streq(argv[0], commands[i].name))
            return commands[i].run(argc, argv);
        names[i] = commands[i].name;
    }
    const char *guess = wg_text_suggest(argv[0], names);
    if (guess)
        return cli_usage("", "unknown command '%s' (did you mean '%s'?)", argv[0], guess);
    return cli_usage("", "unknown %s '%s'", argv[0][0] == '-' ? "option" : "command", argv[0]);
}

static int run(int argc, char **argv) {
    if (argc > 0 && wg_streq(wg_path_name(argv[0]), "mount.fuse.writeguard"))
        return cmd_mount_helper(argc, argv);
    wg_error error;
    if (argc > 0 && git_helpers_have(argv[0]))
        return git_helpers_run(argc, argv, &error) < 0 ? cli_fail("%s", error.message) : CLI_OK;

    for (argc--, argv++; argc > 0 && wg_after(argv[0], "-C"); argc--, argv++) {
        const char *folder = argv[0] + 2;
        if (!*folder) {
            if (--argc == 0)
                return cli_usage("", "'-C' needs a folder");
            folder = *++argv;
        }
        if (chdir(folder) < 0)
            return cli_fail("cannot change to '%s': %s", folder, strerror(errno));
    }
    if (argc <= 0)
        return print_help(stderr);
    if (wg_streq(argv[0], "--version")) {
        puts("wgctl " WG_VERSION);
        return CLI_OK;
    }
    if (wg_is_one_of(argv[0], "--help -h help"))
        return argc > 1 ? dispatch(2, (char *[]){argv[1], (char[]){"--help"}, NULL}) : print_help(stdout);
    return dispatch(argc, argv);
}

int main(int argc, char **argv) {
    wg_objects_serve_if_asked(argc, argv);
    parser_serve_if_asked(argc, argv);
    int status = run(argc, argv);
    if (status != CLI_OK)
        return status;
    if (fflush(stdout) != 0)
        return cli_fail("cannot write the output: %s", strerror(errno));
    if (wg_client_failed_to_close())
        return CLI_FAILED;
    /* What an earlier flush could not write is dropped, and its errno is long gone. */
    return ferror(stdout) ? cli_fail("cannot write all of the output") : CLI_OK;
}
