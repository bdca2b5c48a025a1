"""`wgctl run` under an interactive shell, in a real pseudo-terminal."""

from __future__ import annotations

import fcntl
import os
import re
import select
import struct
import termios

from sandbox_fixture import SandboxFixture

PROMPT = "PROMPT> "
ASK = 'echo ready; read -r word; echo "got $word"'


class Terminal(SandboxFixture):
    def setUp(self) -> None:
        super().setUp()
        self.master, self.slave = os.openpty()
        self.addCleanup(os.close, self.master)
        self.addCleanup(os.close, self.slave)
        self.resize(30, 100)
        self.shown = ""
        self.env.update(PS1=PROMPT, TERM="dumb")
        shell = ["setsid", "--ctty", "bash", "--norc", "--noediting", "-i"]
        self.spawn(shell, stdin=self.slave, stdout=self.slave, stderr=self.slave, start_new_session=False)
        self.expect(PROMPT)
        self.modes = termios.tcgetattr(self.slave)

    def resize(self, rows: int, columns: int) -> None:
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys: str) -> None:
        os.write(self.master, keys.encode())

    def expect(self, pattern: str) -> str:
        """Returns all that was shown up to the end of the match."""
        while not (found := re.search(pattern, self.shown)):
            if not select.select([self.master], [], [], 20)[0]:
                self.fail(f"{pattern!r} did not appear in {self.shown!r}")
            self.shown += os.read(self.master, 65536).decode(errors="replace")
        passed, self.shown = self.shown[: found.end()], self.shown[found.end() :]
        return passed

    def launch(self, script: str, line: str = "{}", interpreter: str = "bash") -> None:
        """Types a line that runs the script, which thus never appears in the echo."""
        self.write(self.ws / "script", script)
        self.type(line.format(f'"$WGCTL" run -q -- {interpreter} script') + "\n")

    def expect_status(self, status: int) -> None:
        self.expect(PROMPT)
        self.assertEqual(termios.tcgetattr(self.slave), self.modes)
        self.type("echo status=$?\n")
        self.assertTrue(self.expect(r"status=\d+\r").endswith(f"={status}\r"))

    def test_it_has_a_terminal_of_the_same_size_that_follows_a_resize(self) -> None:
        self.launch("trap 'stty size; exit' WINCH; tty; stty size; while :; do sleep 0.02; done")
        self.expect("/dev/pts/0\r\n30 100\r\n")
        self.resize(41, 123)
        self.expect("41 123\r\n")
        self.expect_status(0)

    def test_a_full_screen_program_gets_each_key(self) -> None:
        program = "import os, tty\ntty.setraw(0); os.write(1, b'raw\\n'); print(os.read(0, 9).hex())"
        self.launch(program, interpreter="python3")
        self.expect("raw\n")
        self.type("\x03")
        self.expect("03")
        self.expect_status(0)

    def test_ctrl_c_reaches_the_command_which_may_catch_it(self) -> None:
        self.launch("trap 'echo caught; exit 5' INT; echo ready; while :; do sleep 0.02; done")
        self.expect("ready")
        self.type("\x03")
        self.expect("caught")
        self.expect_status(5)

    def test_ctrl_c_ends_a_command_with_130(self) -> None:
        self.launch("echo ready; exec cat")
        self.expect("ready")
        self.type("line\n")
        self.expect("line\r\nline\r\n")
        self.type("\x03")
        self.expect_status(130)

    def suspend_and_resume(self, line: str, script: str = ASK, interpreter: str = "bash") -> None:
        self.launch(script, line, interpreter)
        self.expect("ready")
        self.type("\x1a")
        self.expect("Stopped")
        self.expect(PROMPT)
        self.assertEqual(termios.tcgetattr(self.slave), self.modes)
        self.type("fg\n")
        self.wait_for(lambda: termios.tcgetattr(self.slave) != self.modes, "raw mode")
        self.type("more\n")
        self.expect("got more")
        self.expect_status(0)

    def test_ctrl_z_and_fg(self) -> None:
        self.suspend_and_resume("{}")

    def test_ctrl_z_and_fg_beneath_a_script(self) -> None:
        self.suspend_and_resume("sh -c '{}; true'")

    def test_ctrl_z_and_fg_in_a_pipeline(self) -> None:
        self.suspend_and_resume("{} | cat")

    def test_ctrl_z_in_a_pipeline_whose_command_stops_for_the_terminal_instead(self) -> None:
        # As when the key overtakes a first read: the command stops for SIGTTIN, and never for SIGTSTP.
        program = """import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTSTP]); print("ready", flush=True)
signal.sigwait([signal.SIGTSTP]); print("got", input())"""
        self.suspend_and_resume("{} | cat", program, "python3")

    def test_in_the_background_it_stops_to_read(self) -> None:
        self.launch('read -r word; echo "got $word"', "set -b; {} &")
        self.expect("Stopped")
        self.type("fg\n")
        self.wait_for(lambda: termios.tcgetattr(self.slave) != self.modes, "raw mode")
        self.type("more\n")
        self.expect("got more")

    def test_in_a_pipeline_it_leaves_the_keyboard_to_others(self) -> None:
        reader = '{} | {{ read -r; echo "$REPLY"; read -r word </dev/tty; echo "pager $word"; touch done; }}'
        self.launch("echo ready; until test -e done; do sleep 0.02; done", reader)
        self.expect("ready")
        self.type("q\n")
        self.expect("pager q")
        self.expect_status(0)

    def test_in_a_pipeline_a_program_that_only_polls_gets_its_keys(self) -> None:
        program = """import os, select, signal, tty
signal.signal(signal.SIGTTOU, signal.SIG_IGN); tty.setcbreak(0); os.write(2, b"ready")
select.select([0], [], []); print("got", os.read(0, 1))"""
        self.launch(program, "{} | cat", "python3")
        self.expect("ready")
        self.wait_for(lambda: termios.tcgetattr(self.slave) != self.modes, "raw mode")
        self.type("k")
        self.expect("got b'k'")

    def test_a_shell_inside_has_job_control(self) -> None:
        self.type('"$WGCTL" run --env PS1=in\\>\\  -- bash --norc --noediting -i\n')
        self.expect("in> ")
        self.type("sh -c 'echo $((6*7)); exec cat'\n")
        self.expect("42")
        self.type("\x1a")
        self.expect("Stopped.*\r\nin> ")
        self.type("fg; exit 4\n\x04")
        self.expect_status(4)

    def test_it_cannot_type_into_the_terminal(self) -> None:
        program = """import ctypes, termios
libc = ctypes.CDLL(None, use_errno=True)
for request in termios.TIOCSTI, 1 << 32 | termios.TIOCSTI:
    print("result", libc.ioctl(0, ctypes.c_ulong(request), b"#"), ctypes.get_errno())"""
        self.launch(program, interpreter="python3")
        self.expect("result -1 1\r\nresult -1 1\r\n")
        self.expect_status(0)

    def test_all_output_arrives_before_the_end(self) -> None:
        self.launch("seq 30000")
        self.assertEqual(self.expect(PROMPT).split("\r\n")[1:-1], [str(n + 1) for n in range(30000)])
