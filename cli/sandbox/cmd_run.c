/* wgctl run: a command in a sandbox whose only way to the host is the guarded workspace. */
#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>
#include <unistd.h>

#include "broker/listen.h"
#include "broker/tunnel.h"
#include "cli.h"
#include "guards.h"
#include "launch.h"
#include "plan/keys.h"
#include "plan/make.h"
#include "wg/io.h"
#include "wg/path.h"
#include "worktree.h"

static const char help[] =
    "Usage: wgctl run [OPTIONS] [--] COMMAND [ARGUMENTS]\n\n"
    "Runs COMMAND in a sandbox. It can write only the guarded workspace and a home of its own,\n"
    "and reach only the hosts that you or a preset allow.\n\n"
    "  --allow-host HOST   allow NAME, *.SUFFIX or an address, on ports 80 and 443 or on :PORT\n"
    "  --forward PORT      let the sandbox reach the host's localhost:PORT; also INSIDE:HOST:PORT\n"
    "  --publish PORT      let the host reach the sandbox's localhost:PORT; also OUTSIDE:INSIDE\n"
    "  --net host          use the host's network, unfiltered\n"
    "  --ro PATH           add a folder or a file, read-only\n"
    "  --share PATH        add a writable folder, through the guard\n"
    "  --worktree NAME     work on the branch NAME, in a worktree of its own\n"
    "  --reveal FILE       show a secret file of the workspace, such as .env\n"
    "  --env NAME[=VALUE]  pass a variable on, or set one\n"
    "  --key NAME@HOST     pass a stand-in for a key, and swap it only towards HOST[:PORT]\n"
    "  --push PATTERN      push the matching branches at once; other pushes wait for you\n"
    "  --sign              sign commits and tags with your key, which stays outside\n"
    "  --preset NAME       add claude, codex, gemini, opencode, aider, cursor or packages;\n"
    "                      `none` keeps the command's name from choosing one\n"
    "  --timeout TIME      end the run after this long, such as 30m\n"
    "  --memory SIZE       limit its memory, such as 4G\n"
    "  --processes N       limit its processes and threads\n"
    "  --mode MODE         quarantine or deny\n"
    "  --profile NAME      default, strict or locked\n"
    "  --coherence KIND    cached, or exact: slower, and shares file locks with the host\n"
    "  --dry-run           print all that the sandbox would get, and run nothing; takes --json\n"
    "  -q, --quiet         leave out the summary unless something needs you\n\n"
    "Exits as COMMAND did: 128+N after signal N, 127 if it was not found, 124 after --timeout.\n";

static int add_port(run_options *options, const char *text, bool forward) {
    broker_port port;
    wg_error error;
    size_t same_kind = 0;
    if (port_parse(text, forward, &port, &error) < 0)
        return cli_usage("run", "%s", error.message);
    for (size_t i = 0; i < options->port_count; i++)
        same_kind += options->ports[i].forward == forward;
    if (same_kind == BROKER_MAX_PORTS)
        return cli_usage("run", "at most %d ports can be %s", BROKER_MAX_PORTS,
                         forward ? "forwarded" : "published");
    options->ports[options->port_count++] = port;
    return CLI_OK;
}

static int add_hosts(run_options *options, const char *text) {
    size_t first = options->hosts.count;
    wg_strv_split(&options->hosts, text, ", ");
    if (options->hosts.count == first)
        return cli_usage("run", "--allow-host needs a host");
    host_rule rule;
    wg_error error;
    for (size_t i = first; i < options->hosts.count; i++)
        if (host_rule_parse(options->hosts.items[i], &rule, &error) < 0)
            return cli_usage("run", "%s", error.message);
    return CLI_OK;
}

/* An option that is a key of the policy. The policy checks its value, and later its lock. */
static int add_run_flag(run_options *options, const char *key, const char *value) {
    wg_policy_sources alone = {.workspace = "/"};
    wg_auto(wg_strv) flags = {0};
    wg_autoptr(wg_policy) policy = NULL;
    wg_error error;
    wg_strv_consume(&flags, wg_format("%s=%s", key, value));
    alone.flags = flags;
    if (wg_policy_load(&alone, &policy, &error) < 0)
        return cli_usage("run", "%s", error.message);
    wg_strv_add(&options->run_flags, flags.items[0]);
    return CLI_OK;
}

static int take_option(run_options *options, int letter, const char *value) {
    switch (letter) {
    case 'a':
        return add_hosts(options, value);
    case 'p':
    case 'F':
        return add_port(options, value, letter == 'F');
    case 'n':
        options->host_network = wg_streq(value, "host");
        if (!wg_is_one_of(value, "host proxy"))
            return cli_usage("run", "--net takes 'host' or 'proxy', not '%s'", value);
        break;
    case 'r':
    case 's':
        if (!*value)
            return cli_usage("run", "--ro and --share need a path");
        wg_strv_add(letter == 'r' ? &options->read_only : &options->shares, value);
        break;
    case 'w':
        options->worktree = value;
        if (!*value || *value == '-' || !wg_path_is_tree_path(value))
            return cli_usage("run", "--worktree takes the name of a branch, not '%s'", value);
        break;
    case 'R':
        if (wg_streq(value, ".git/config")) /* it names each repository's, wherever the gitdir is */
            wg_strv_add(&options->policy_flags, "reveal=/.git/config");
        else
            wg_strv_add(&options->reveals, value);
        break;
    case 'e':
        wg_strv_add(&options->variables, value);
        break;
    case 'P':
        if (wg_streq(value, "none"))
            options->no_presets = true;
        else
            wg_strv_split(&options->presets, value, ",");
        break;
    case 'U':
        wg_strv_consume(&options->policy_flags, wg_format("push=%s", value));
        break;
    case 'G':
        wg_strv_add(&options->policy_flags, "sign=on");
        break;
    case 'm':
        return cli_add_setting("run", "mode", value, &options->policy_flags);
    case 'f':
        return cli_add_setting("run", "profile", value, &options->policy_flags);
    case 'c':
        return cli_add_setting("run", "coherence", value, &options->policy_flags);
    case 'k':
        return add_run_flag(options, "key", value);
    case 'T':
        return add_run_flag(options, "timeout", value);
    case 'M':
        return add_run_flag(options, "memory", value);
    case 'N':
        return add_run_flag(options, "processes", value);
    case 'd':
        options->dry_run = true;
        break;
    case 'j':
        options->json = true;
        break;
    case 'q':
        options->quiet = true;
        break;
    default:
        return CLI_USAGE;
    }
    return CLI_OK;
}

static int check_options(const run_options *options) {
    if (options->command.count == 0)
        return cli_usage("run", "name the command to run, as in `wgctl run -- claude`");
    if (options->json && !options->dry_run)
        return cli_usage("run", "--json goes with --dry-run");
    if (options->host_network && (options->hosts.count > 0 || options->port_count > 0))
        return cli_usage(
            "run", "--net host filters nothing, so it cannot go with --allow-host, --forward or --publish");
    return CLI_OK;
}

/* A descriptor of ours that took the place of a closed stream would be handed to the command. */
static void fill_standard_streams(void) {
    int fd;
    while ((fd = open("/dev/null", O_RDWR)) >= 0 && fd <= STDERR_FILENO)
        ;
    wg_closep(&fd);
}

static int carry_out(run_plan *plan, run_guards *guards) {
    if (!plan->bwrap)
        return cli_fail("bubblewrap (bwrap) is not installed, so nothing was run. See `wgctl doctor`");
    wg_auto(wg_strv) refused = {0};
    wg_error error;
    if (guards_locate(plan, guards, &error) < 0)
        return cli_fail("%s", error.message);
    broker *services = broker_new(session_new(plan->root, &plan->hosts, plan->hosts_locked, &plan->terms));
    int status = plan_start_keys(plan, session_keys(broker_session_of(services)), &error);
    limit_kind passed = LIMIT_NONE;
    for (size_t i = 0; status == 0 && i < plan->port_count; i++)
        status = plan->ports[i].forward ? 0 : broker_add_port(services, &plan->ports[i], &error);
    if (status == 0)
        status = launch_supervise(plan, guards, services, &passed, &error);
    bool one_thread = broker_stop(services, &refused);
    if (status < 0)
        return cli_fail("%s", error.message);
    wg_autofree char *ending = limits_explain(wg_policy_settings(plan->policy), passed, status);
    guards_detach(plan, guards, status, ending, &refused, one_thread);
    if (plan->options->worktree && !plan->options->quiet)
        worktree_report(plan->options, plan->root);
    return status;
}

/* A home that is itself a repository, of dotfiles say, is not the workspace of every folder in it. */
static int find_workspace(char **root) {
    wg_autofree char *home = mounts_real_path(wg_home()), *here = getcwd(NULL, 0);
    int r = cli_workspace(root);
    if (r == 0 && here && wg_path_within(home, *root)) {
        free(*root);
        *root = wg_take(here);
    }
    return r;
}

static int run(const run_options *options) {
    if (getenv(WG_SANDBOX_SOCKET_VARIABLE))
        return cli_fail("this is a writeguard sandbox already; run the command directly");
    fill_standard_streams();
    wg_autofree char *root = NULL;
    wg_autoptr(wg_policy) policy = NULL;
    wg_auto(wg_strv) flags = {0};
    WG_STRV_EACH(flag, &options->policy_flags)
        wg_strv_add(&flags, flag);
    WG_STRV_EACH(flag, &options->run_flags)
        wg_strv_add(&flags, flag);
    if (find_workspace(&root) < 0 || (options->worktree && worktree_enter(options, &root) < 0) ||
        cli_policy(root, &flags, &policy) < 0)
        return CLI_FAILED;
    cli_policy_warnings(policy);
    wg_auto(run_plan) plan = {0};
    wg_auto(run_guards) guards = {0};
    wg_error error;
    if (plan_begin(options, policy, root, &plan, &error) < 0)
        return cli_fail("%s", error.message);
    if (!options->dry_run && plan.bwrap)
        guards_launch(&plan, &guards);
    if (plan_finish(&plan, &error) < 0)
        return cli_fail("%s", error.message);
    WG_STRV_EACH(warning, &plan.warnings)
        cli_warn("%s", warning);
    if (!options->dry_run)
        return carry_out(&plan, &guards);
    plan_print(&plan);
    return CLI_OK;
}

int cmd_run(int argc, char **argv) {
    static const struct option known[] = {
        {"allow-host", required_argument, NULL, 'a'},
        {"forward", required_argument, NULL, 'F'},
        {"publish", required_argument, NULL, 'p'},
        {"net", required_argument, NULL, 'n'},
        {"ro", required_argument, NULL, 'r'},
        {"share", required_argument, NULL, 's'},
        {"worktree", required_argument, NULL, 'w'},
        {"reveal", required_argument, NULL, 'R'},
        {"env", required_argument, NULL, 'e'},
        {"push", required_argument, NULL, 'U'},
        {"sign", no_argument, NULL, 'G'},
        {"preset", required_argument, NULL, 'P'},
        {"mode", required_argument, NULL, 'm'},
        {"profile", required_argument, NULL, 'f'},
        {"coherence", required_argument, NULL, 'c'},
        {"key", required_argument, NULL, 'k'},
        {"timeout", required_argument, NULL, 'T'},
        {"memory", required_argument, NULL, 'M'},
        {"processes", required_argument, NULL, 'N'},
        {"dry-run", no_argument, NULL, 'd'},
        {"json", no_argument, NULL, 'j'},
        {"quiet", no_argument, NULL, 'q'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    if (argc == 3 && wg_streq(argv[1], INIT_OPTION) && getpid() == 1)
        init_main(argv[2]);
    wg_error error;
    if (argc == 4 && wg_streq(argv[1], PLAN_TUNNEL_OPTION) && getenv(WG_SANDBOX_SOCKET_VARIABLE))
        return tunnel_run(argv[2], argv[3], &error) < 0 ? cli_fail("%s", error.message) : CLI_OK;

    wg_auto(run_options) options = {0};
    for (int letter; (letter = cli_option(argc, argv, "+hq", known)) != -1;) {
        if (letter == 'h') {
            fputs(help, stdout);
            return CLI_OK;
        }
        if (take_option(&options, letter, optarg) != CLI_OK)
            return CLI_USAGE;
    }
    for (int i = optind; i < argc; i++)
        wg_strv_add(&options.command, argv[i]);
    return check_options(&options) == CLI_OK ? run(&options) : CLI_USAGE;
}
