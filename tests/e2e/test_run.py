"""`wgctl run` as a process: statuses, streams, signals, isolation, and what it leaves behind."""

from __future__ import annotations

import os
import resource
import signal
import time
from pathlib import Path

from fixture import WGCTL
from sandbox_fixture import SandboxFixture, processes_naming
from scratch import mounts_under


def descendants(pid: int) -> list[int]:
    children = [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    return children + [further for child in children for further in descendants(child)]


def is_alive(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


class Statuses(SandboxFixture):
    def test_it_exits_as_the_command_did(self) -> None:
        self.inside("exit 7", status=7)
        self.inside("kill -KILL $$", status=137)

    def test_a_command_that_cannot_start_is_named(self) -> None:
        self.assertIn("no-such-tool", self.wgctl("run", "--", "no-such-tool", status=127).stderr)
        self.assertIn("Permission denied", self.wgctl("run", "./README.md", status=126).stderr)

    def test_wrong_usage_runs_nothing(self) -> None:
        for flags, status, said in [
            (["--publish", "70000"], 2, "70000"),
            (["--allow-host", "a b/c"], 2, "not a host"),
            (["--allow-host", "*"], 2, "--net host"),
            (["--net", "all"], 2, "'all'"),
            (["--net", "host", "--allow-host", "a.test"], 2, "filters nothing"),
            (["--alow-host", "a.test"], 2, "--allow-host"),
            (["--preset", "claud"], 1, "did you mean 'claude'"),
            (["--mode", "denny"], 2, "denny"),
            (["--quiet", "-xq"], 2, "unknown option '-x'"),
            (["--ro", "/no/such"], 1, "/no/such"),
            (["--share", "README.md"], 1, "Not a directory"),
            (["--env", "=x"], 1, "NAME=VALUE"),
        ]:
            with self.subTest(flags):
                self.assertIn(said, self.inside("touch ran", *flags, status=status).stderr)
        self.assertFalse((self.ws / "ran").exists())
        self.wgctl("run", status=2)

    def test_output_that_cannot_be_written_is_a_failure(self) -> None:
        for command in ("run --dry-run true", "status", "scan"):
            with self.subTest(command):
                self.assertIn("cannot write", self.host(f'"$WGCTL" {command} >/dev/full', status=1).stderr)

    def test_it_refuses_when_bubblewrap_fails(self) -> None:
        self.write(self.scratch / "bin/bwrap", "#!/bin/sh\necho 'bwrap: no namespaces' >&2; exit 1\n", 0o755)
        self.env["PATH"] = f"{self.scratch}/bin:{self.env['PATH']}"
        said = self.inside("touch ran", status=1).stderr
        self.assertRegex(said, "nothing was run: bwrap: no namespaces.*wgctl doctor")
        self.assertFalse((self.ws / "ran").exists())
        self.assertIn("fix:", self.wgctl("doctor", status=1).stdout)

    def test_doctor_passes_where_run_works(self) -> None:
        checks = {check["name"]: check["status"] for check in self.wgctl_json("doctor")["checks"]}
        self.assertEqual([checks[name] for name in ("FUSE", "user namespaces", "seccomp")], ["ok"] * 3)
        self.assertIn("inotify", checks)

    def test_doctor_does_not_take_a_sandbox_for_the_machine(self) -> None:
        self.assertIn("outside it", self.wgctl("run", "wgctl", "doctor", status=1).stderr)

    def test_doctor_finds_a_broken_policy(self) -> None:
        self.policy("[policy]\nmdoe = deny\n")
        self.assertIn("policy.ini:2", self.wgctl("doctor", status=1).stdout)


class Streams(SandboxFixture):
    def test_pipes_carry_any_bytes_and_the_summary_stays_out_of_them(self) -> None:
        self.write(self.scratch / "data", os.urandom(3 << 20))
        self.host('cat "$S/data" | "$WGCTL" run -- cat | cmp - "$S/data"')
        self.host('"$WGCTL" run -- cat <"$S/data" | cmp - "$S/data"')
        self.assertEqual(self.inside("echo said >&2", "--quiet").stderr, "said\n")

    def test_a_closed_pipe_ends_the_writer(self) -> None:
        self.host('set +o pipefail; "$WGCTL" run -- yes | head -1; test "${PIPESTATUS[0]}" = 141')

    def test_a_file_as_input_cannot_be_written_and_is_read_no_further_than_needed(self) -> None:
        given = self.write(self.scratch / "given", "one\ntwo\n")
        rest = self.host('{ "$WGCTL" run -- bash -c "read -r line"; cat; } <"$S/given"').stdout
        self.assertEqual(rest, "two\n")
        self.host('"$WGCTL" run -- bash -c "echo changed >/proc/self/fd/0" <"$S/given"')
        self.assertEqual(given.read_text(), "one\ntwo\n")

    def test_no_other_descriptor_gets_in(self) -> None:
        self.assertEqual(self.host('"$WGCTL" run -- ls /proc/self/fd 7<"$S"').stdout.split(), list("0123"))
        self.assertIn("folder", self.host('"$WGCTL" run -- true <"$S"', status=1).stderr)
        self.assertEqual(self.host('"$WGCTL" run -- readlink /proc/self/fd/0 <&-').stdout, "/dev/null\n")

    def test_started_in_a_folder_of_a_mount_it_runs_in_that_folder(self) -> None:
        self.mount()
        self.assertEqual(self.wgctl("run", "pwd", cwd=self.mnt / "src").stdout, f"{self.ws}/src\n")

    def test_arguments_and_the_folder_arrive_as_they_are(self) -> None:
        word = os.fsdecode(b"a b\n\xff--x")
        self.assertEqual(self.wgctl("run", "printf", "%s", word).stdout, word)
        self.assertEqual(self.inside("pwd", cwd=self.ws / "src").stdout, f"{self.ws}/src\n")


class Isolation(SandboxFixture):
    def test_it_has_no_privileges(self) -> None:
        status = dict(line.split(":", 1) for line in self.inside("cat /proc/self/status").stdout.splitlines())
        for name in ("CapEff", "CapPrm", "CapBnd", "CapAmb"):
            self.assertEqual(int(status[name], 16), 0)
        self.assertEqual([int(status["NoNewPrivs"]), int(status["Seccomp"])], [1, 2])

    def test_its_namespaces_are_its_own(self) -> None:
        script = "readlink /proc/self/ns/{pid,ipc,net,mnt,user,uts}"
        self.assertFalse(set(self.inside(script).stdout.split()) & set(self.host(script).stdout.split()))

    def test_root_cannot_use_what_it_owns(self) -> None:
        self.inside("fails test -w /proc/sys/kernel/core_pattern; fails test -w /proc/sysrq-trigger")
        self.inside("fails head -c0 /etc/shadow; fails chmod --reference=/dev/zero /dev/zero")

    def test_unlisted_calls_and_socket_families_do_not_exist(self) -> None:
        source = """#include <errno.h>
            #include <sys/socket.h>
            #include <sys/syscall.h>
            #include <unistd.h>
            int main(void) {
                long calls[] = {SYS_keyctl, SYS_io_uring_setup, SYS_bpf, SYS_perf_event_open};
                for (int i = 0; i < 4; i++)
                    if (syscall(calls[i], -1, 0, 0, 0, 0) != -1 || errno != ENOSYS) return 1;
                long families[] = {AF_VSOCK, AF_PACKET, AF_KEY, 1L << 32 | AF_KEY};
                for (int i = 0; i < 4; i++)
                    if (syscall(SYS_socket, families[i], SOCK_RAW, 0) != -1 || errno != EAFNOSUPPORT)
                        return 2;
                return 0;
            }"""
        self.inside("cc -xc -o /tmp/probe -; /tmp/probe", stdin=source)

    def test_the_first_process_is_out_of_reach(self) -> None:
        self.inside("kill -KILL 1; fails readlink /proc/1/fd/2; fails cat /proc/1/environ")

    def test_signalling_its_group_reaches_nobody_outside(self) -> None:
        script = "trap 'echo hit' USR1; \"$WGCTL\" run -- sh -c 'kill -USR1 0' || echo $?"
        self.assertEqual(self.host(script).stdout, "138\n")

    def test_an_agents_own_bubblewrap_works(self) -> None:
        self.inside('bwrap --unshare-all --ro-bind / / --dev /dev --bind "$WS" "$WS" touch nested')
        self.assertTrue((self.ws / "nested").exists())

    def test_only_listed_variables_pass(self) -> None:
        self.policy("[policy]\nenv = MY_*\n")
        given = {"TOKEN": "a", "WANTED": "b", "MY_ONE": "c", "LANG": "C"}
        listed = self.inside("env", "--env", "WANTED", "--env", "SET=d=e", env=given).stdout.splitlines()
        self.assertLessEqual({"WANTED=b", "MY_ONE=c", "LANG=C", "SET=d=e"}, set(listed))
        self.assertNotIn("TOKEN=a", listed)
        self.assertIn("ABSENT", self.inside("true", "--env", "ABSENT").stderr)

    def test_status_works_inside_and_nothing_else_does(self) -> None:
        ask = (
            'echo \'{"op":"grant","path":".envrc","seconds":60}\' | socat - "UNIX-CONNECT:$WRITEGUARD_SOCKET"'
        )
        out = self.inside(
            f"echo true >.envrc; wgctl status; {ask}\n"
            "fails wgctl approve --all --yes; fails wgctl allow --host a.test; fails wgctl run -- true"
        ).stdout
        self.assertIn(".envrc", out)
        self.assertIn('"errno":1', out)
        self.assertEqual(self.pending_paths(), [".envrc"])


class Lifetime(SandboxFixture):
    def assert_nothing_left(self, pids: list[int]) -> None:
        self.assertEqual([pid for pid in pids if is_alive(pid)], [])
        self.assertEqual(mounts_under(self.scratch), [])

    def test_nothing_is_left_after_the_command_ends(self) -> None:
        run = self.start("setsid sleep 600 & echo ready; read -r")
        inside = descendants(run.pid)
        self.finish(run)
        self.assert_nothing_left(inside)
        self.wait_for(lambda: not self.processes(), "the daemon to leave")

    def test_nothing_is_left_after_kill_9(self) -> None:
        run = self.start("setsid sleep 600 & echo ready; sleep 600")
        inside = descendants(run.pid)
        run.kill()
        self.wait_for(lambda: not self.processes() and not any(map(is_alive, inside)), "all to end")
        self.assert_nothing_left(inside)

    def test_nothing_is_left_after_kill_9_during_the_start(self) -> None:
        for milliseconds in range(0, 90, 6):
            run = self.spawn([WGCTL, "run", "--", "sleep", "600"])
            time.sleep(milliseconds / 1000)
            run.kill()
            run.wait()
            self.wait_for(lambda: not self.processes() and not mounts_under(self.scratch), "all to end")
            self.wait_for(lambda: not processes_naming(self.ws), "bubblewrap to end")

    def test_signals_reach_the_command(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            with self.subTest(number):
                run = self.start(f"trap 'exit 9' {number.name}; echo ready; sleep 600 & wait")
                run.send_signal(number)
                self.finish(run, status=9)

    def test_runs_share_one_view_and_outlive_one_another(self) -> None:
        first = self.start("echo held >.envrc; echo ready; read -r")
        second = self.start("grep held .envrc; read -r; echo late >late")
        self.assertIn("policy", self.inside("true", "--mode", "deny", status=1).stderr)
        self.finish(first)
        self.finish(second)
        self.assertEqual((self.ws / "late").read_text(), "late\n")

    def test_runs_may_start_at_once(self) -> None:
        runs = [self.spawn([WGCTL, "run", "-q", "--", "touch", f"file{n}"]) for n in range(8)]
        self.assertEqual([run.wait(self.command_timeout) for run in runs], [0] * 8)
        self.assertEqual(len(list(self.ws.glob("file?"))), 8)

    def test_the_summary_counts_changes_and_names_the_next_step(self) -> None:
        said = self.inside("echo 1 >a; echo 2 >>README.md").stderr
        self.assertEqual(said, "writeguard: 2 files changed.\n")
        self.assertIn("1 change waits for your review: wgctl approve", self.inside("echo x >.envrc").stderr)

    def test_the_summary_warns_of_a_held_file_in_a_commit(self) -> None:
        said = self.inside("git switch -qc topic; echo x >.envrc; git add -A; git commit -qm x").stderr
        self.assertIn("topic", said)

    def test_a_plan_that_fails_late_leaves_no_daemon(self) -> None:
        self.assertIn("=x", self.wgctl("run", "--env", "=x", "true", status=1).stderr)
        self.assertEqual(self.wgctl_json("ps")["mounts"], [])
        self.assertEqual(mounts_under(self.scratch), [])

    def stop_the_daemon_writing(self) -> None:
        (mount,) = self.wgctl_json("ps")["mounts"]
        resource.prlimit(mount["pid"], resource.RLIMIT_FSIZE, (0, 0))

    def test_a_store_that_cannot_be_closed_fails_the_run(self) -> None:
        run = self.start("echo x >.envrc; echo written; read")
        self.stop_the_daemon_writing()
        said = run.communicate("\n", timeout=self.command_timeout)[1]
        self.assertIn("could not close its store", said)
        self.assertEqual(run.returncode, 1)

    def test_a_store_that_cannot_be_closed_fails_the_unmount(self) -> None:
        self.mount()
        self.agent("echo x >.envrc")
        self.stop_the_daemon_writing()
        self.assertIn("could not close its store", self.wgctl("unmount", self.mnt, status=1).stderr)
