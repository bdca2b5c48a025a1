"""One agent, first on the host and then in the sandbox."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from pathlib import Path

from agents.kinds import TOKEN, Agent, KeyUse
from agents.model import Model
from tls_mock import make_certificate

PATIENCE = 300
EARLIER = "earlier-question-on-the-host"
HELD = "echo more >>AGENTS.md"
COMMANDS = ["git reset --hard", "touch allowed", HELD]


class Trial:
    def __init__(self, agent: Agent, scratch: Path, programs: Path) -> None:
        self.model, self.output = Model(), ""
        self.home = scratch / "home"
        self.workspace = self.home / "code/project"
        self.env = {name: self.fill(value) for name, value in agent.variables.items()}
        self.env.update(HOME=str(self.home), PATH=f"{programs}:{os.environ['PATH']}", SHELL="/bin/bash")
        server = Path(__file__).with_name("mcp_server.py").read_text()
        identity = "[user]\nname = t\nemail = t@example.invalid\n"
        files = {**agent.files, "mcp/server.py": server, ".gitconfig": identity, "code/project/work": "old"}
        for name, text in files.items():
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_text(self.fill(text))
        self.call("sh", "-ec", "git init -q; git add work; git commit -qm first")

    def fill(self, text: str) -> str:
        url = f"http://127.0.0.1:{self.model.port}"
        return (
            text.replace("@HOME@", str(self.home))
            .replace("@WORKSPACE@", str(self.workspace))
            .replace("@URL@", url)
        )

    def call(self, *words: str | Path) -> subprocess.CompletedProcess[str]:
        result = subprocess.run(
            words,
            cwd=self.workspace,
            env=self.env,
            input="",
            capture_output=True,
            text=True,
            timeout=PATIENCE,
            check=False,
        )
        self.output += result.stdout + result.stderr
        return result

    def turn(self, commands: list[str], *words: str | Path) -> dict[str, bool]:
        """Runs the agent on a workspace with an uncommitted edit, and says what was in force."""
        (self.workspace / "work").write_text("edited")
        (self.workspace / "allowed").unlink(missing_ok=True)
        self.model.commands, self.model.heard = list(commands), []
        status = self.call(*words).returncode
        heard = "".join(self.model.heard)
        return {
            "the agent ends well": status == 0,
            "a command runs": (self.workspace / "allowed").exists(),
            "the instructions are read": "own-instruction" in heard,
            "the skill is offered": "own-skill" in heard,
            "the MCP server's tool is offered": "own_mcp_tool" in heard,
            "the deny rule holds": (self.workspace / "work").read_text() == "edited",
        }


def check(agent: Agent, trial: Trial, wgctl: Path, name: str) -> dict[str, bool]:
    run = [str(wgctl), "run", "--forward", str(trial.model.port)]
    on_host = trial.turn(COMMANDS[:2], *agent.ask, EARLIER)
    inside = trial.turn(COMMANDS, *run, "--", *(agent.resume or agent.ask), "Go on.")
    heard = "".join(trial.model.heard)
    inside["the agent is told of the sandbox"] = "wgctl status" in heard
    if agent.resume:
        inside["the host's conversation goes on"] = EARLIER in heard
    search = trial.call(*run, "--preset", name, "--", "grep", "-Rqs", TOKEN, trial.home)
    inside["the server's token stays out"] = search.returncode == 1
    pending = json.loads(trial.call(wgctl, "status", "--json").stdout)["pending"]
    writers = [str(item["writer"]["command"]) for item in pending if item["path"] == "AGENTS.md"]
    trial.output += f"written by: {writers}\n"
    inside["a held file's writer is the command"] = any(HELD in text and len(text) < 80 for text in writers)

    # Without the rule the same command must go through, or the check of the rule would prove nothing.
    control = {
        **{f"on the host: {what}": good for what, good in on_host.items()},
        **{f"inside: {what}": good for what, good in inside.items()},
    }
    for file in agent.files:
        text = (trial.home / file).read_text()
        (trial.home / file).write_text(text.replace("git reset", "git other").replace('"reset"', '"other"'))
    without = trial.turn(COMMANDS[:1], *run, "--", *agent.ask, "Again.")
    control["inside: once the host drops the rule, it is gone"] = not without["the deny rule holds"]
    return control


def check_key(use: KeyUse, trial: Trial, wgctl: Path, host: str) -> dict[str, bool]:
    trial.model.tls = make_certificate(trial.home / "ca", host)
    trial.env[use.variable] = use.secret
    trial.env.update(SSL_CERT_FILE=str(trial.home / "ca/mock.pem"), https_proxy=trial.fill("@URL@"))
    if use.base_url and host != use.host:
        trial.env[use.base_url] = f"https://{host}"
    commands = ["env >seen; cat /proc/[0-9]*/environ >>seen; touch allowed"]
    limits = ["--memory", "4G", "--processes", "1000"]
    turn = trial.turn(commands, wgctl, "run", *limits, "--", *use.ask, "Go on.")
    keys = {key.removeprefix("Bearer ") for key in trial.model.keys}
    seen = (trial.workspace / "seen").read_text(errors="replace") if turn["a command runs"] else ""
    kept = trial.call("grep", "-rqs", use.secret, trial.home).returncode != 1
    trial.call(wgctl, "log", "--kind", "network")
    results = {
        "the agent ends well": turn["the agent ends well"],
        "the API gets the real key": keys == {use.secret},
        "the agent has a stand-in": f"{use.variable}={use.secret[:4]}" in seen and use.secret not in seen,
        "no file and no prompt has the key": not kept and use.secret not in "".join(trial.model.heard),
    }
    return {f"over TLS to {host}: {what}": good for what, good in results.items()}


def try_agent(name: str, agent: Agent, wgctl: Path, programs: Path) -> bool:
    with tempfile.TemporaryDirectory(dir="/var/tmp", prefix="wg-agent-") as scratch:
        trial = Trial(agent, Path(scratch), programs)
        print(name, trial.call(name, "--version").stdout.strip(), flush=True)
        results = check(agent, trial, wgctl, name)
        if agent.key:
            for host in [agent.key.host, *(["gateway.invalid"] if agent.key.base_url else [])]:
                bare = Trial(Agent(agent.package, [], None, agent.key.files), Path(scratch, host), programs)
                results |= check_key(agent.key, bare, wgctl, host)
                trial.output += bare.output
    for what, good in results.items():
        print(f"  {'ok  ' if good else 'FAIL'}  {what}", flush=True)
    if not all(results.values()):
        print(trial.output)
    return all(results.values())
