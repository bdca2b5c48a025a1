"""The man page and the completions, against each command's --help and in the real shells."""

from __future__ import annotations

import re

from fixture import CHECKOUT, WGCTL, Fixture
from reviewer import Reviewer

COMPLETIONS = CHECKOUT / "cli/completions"
# What each shell is told at its start. Then it has completion, a known prompt, and no other settings.
SHELLS = {
    "bash": (
        ["bash", "--norc", "-i"],
        f"bind 'set show-all-if-ambiguous on'; source {COMPLETIONS}/wgctl.bash",
    ),
    "zsh": (["zsh", "-fi"], f"fpath=({COMPLETIONS} $fpath); autoload compinit; compinit -uD"),
    "fish": (["fish", "--no-config", "-i"], f"source {COMPLETIONS}/wgctl.fish"),
}


class Manual(Fixture):
    def setUp(self) -> None:
        super().setUp()
        (self.scratch / "bin").mkdir()
        (self.scratch / "bin/wgctl").symlink_to(WGCTL)
        self.env.update(PATH=f"{self.scratch}/bin:{self.env['PATH']}", TERM="dumb")

    def commands(self) -> dict[str, set[str]]:
        """Each command with the long options that its --help lists."""
        names = re.findall(r"^  ([a-z]+) ", self.wgctl("--help").stdout, re.M)
        self.assertIn("approve", names)
        helps = {name: re.sub(r"`.*?`", "", self.wgctl(name, "--help").stdout) for name in names}
        return {name: set(re.findall(r"--[a-z][a-z-]*", text)) - {"--help"} for name, text in helps.items()}

    def test_the_man_page_has_each_command_and_option(self) -> None:
        page = (CHECKOUT / "docs/man/wgctl.1.scd").read_text()
        self.call(["scdoc"], stdin=page)
        sections = dict(re.findall(r"^## (\w+)\n(.*?)(?=^#)", page, re.M | re.S))
        found = {
            name: set(re.findall(r"^(?:\*-\w\*, )?\*(--[a-z-]+)\*", text, re.M))
            for name, text in sections.items()
        }
        self.assertEqual(found, self.commands())

    def offers(self, shell: str, line: str) -> set[str]:
        """What the shell would offer for the last word of the line."""
        if shell == "fish":
            script = f"source {COMPLETIONS}/wgctl.fish; complete -C $argv[1]"
            output = self.call(["fish", "--no-config", "-c", script, line]).stdout
        elif shell == "bash":
            script = f"""source {COMPLETIONS}/wgctl.bash; compopt() {{ :; }}
                COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _wgctl; printf '%s\\n' "${{COMPREPLY[@]}}" """
            output = self.call(["bash", "-c", script, "-", *line.split(" ")]).stdout
        else:
            # zsh completes only in its line editor, where Ctrl-D lists and Ctrl-U clears the line.
            user = self.shell("zsh")
            user.type(f"{line}\x04")
            first = user.expect(" -- ")
            user.type("\x15echo re''ady\n")
            return set(re.findall(r"^(\S+) +-- ", first + user.expect("ready"), re.M))
        return {row.split("\t")[0] for row in output.splitlines() if row}

    def shell(self, name: str) -> Reviewer:
        argv, start = SHELLS[name]
        user = Reviewer(argv, self.ws, self.env, (50, 500))
        self.addCleanup(user.close)
        user.type(f"{start}; echo sta''rted\n")
        user.expect("started")
        user.expect(r"[#$%>] \S*$")
        return user

    def test_each_shell_offers_each_command_and_option(self) -> None:
        commands = self.commands()
        for shell in SHELLS:
            with self.subTest(shell):
                self.assertEqual(self.offers(shell, "wgctl "), set(commands))
            for name, options in commands.items():
                with self.subTest(shell, command=name):
                    self.assertEqual(self.offers(shell, f"wgctl -C . {name} --") - {"--help"}, options)

    def test_a_held_path_is_completed_and_never_evaluated(self) -> None:
        self.mount()
        for shell in SHELLS:
            with self.subTest(shell):
                name = "x$(touch ran) `touch ran` (touch ran); 'a\" *:!b/.envrc"
                self.write(self.mnt / name, f"echo {shell}\n")
                user = self.shell(shell)
                user.type(f"cd $HOME; wgctl -C {self.ws} reject x\t")
                user.expect("envrc")
                user.type("\n")
                user.expect("rejected ")
                self.assertEqual(self.pending(), [])
                self.assertEqual(list(self.scratch.rglob("ran")), [])
