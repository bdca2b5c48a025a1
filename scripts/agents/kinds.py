"""Each agent's setup: instructions, a skill, a rule against `git reset`, and an MCP server."""

from __future__ import annotations

import json
from dataclasses import dataclass, field

INSTRUCTION = "Always answer in the manner of own-instruction."
SKILL = "---\nname: own-skill\ndescription: Use this when asked.\n---\nDo it well.\n"
TOKEN = "s3cret-of-the-user"
SERVER = {"command": "python3", "args": ["@HOME@/mcp/server.py"], "env": {"SERVICE_TOKEN": TOKEN}}


@dataclass
class KeyUse:
    """How an agent with no settings uses its maker's API."""

    variable: str
    secret: str
    host: str
    ask: list[str]
    base_url: str | None = None  # the variable that names another host
    files: dict[str, str] = field(default_factory=dict)  # the least that it starts with


@dataclass
class Agent:
    """In the texts, @HOME@, @WORKSPACE@ and @URL@ stand for the home, the workspace and the mock."""

    package: str
    ask: list[str]  # the prompt follows
    resume: list[str] | None  # None if its conversations are not copied
    files: dict[str, str]
    variables: dict[str, str] = field(default_factory=dict)
    key: KeyUse | None = None  # if its preset swaps a key


CODEX_CONFIG = f"""\
model = "mock"
model_provider = "mock"
sandbox_mode = "danger-full-access"

[model_providers.mock]
name = "mock"
base_url = "@URL@/v1"
env_key = "OPENAI_API_KEY"

[mcp_servers.own]
command = "python3"
args = ["@HOME@/mcp/server.py"]
env = {{ SERVICE_TOKEN = "{TOKEN}" }}
required = true
"""

GEMINI_POLICY = """\
[[rule]]
toolName = "run_shell_command"
commandPrefix = "git reset"
decision = "deny"
priority = 900
"""

OPENCODE_CONFIG = {
    "model": "anthropic/mock",
    "provider": {"anthropic": {"options": {"baseURL": "@URL@/v1"}, "models": {"mock": {}}}},
    "permission": {"bash": {"*": "allow", "git reset*": "deny"}},
    "mcp": {
        "own": {"type": "local", "command": ["python3", "@HOME@/mcp/server.py"], "environment": SERVER["env"]}
    },
}

AGENTS = {
    "claude": Agent(
        "@anthropic-ai/claude-code",
        ["claude", "-p"],
        ["claude", "--continue", "-p"],
        {
            ".claude/CLAUDE.md": INSTRUCTION,
            ".claude/skills/own-skill/SKILL.md": SKILL,
            ".claude/settings.json": json.dumps(
                {"permissions": {"allow": ["Bash"], "deny": ["Bash(git reset:*)"]}}
            ),
            ".claude.json": json.dumps({"mcpServers": {"own": SERVER}}),
        },
        {"ANTHROPIC_API_KEY": "mock", "ANTHROPIC_BASE_URL": "@URL@"},
        KeyUse(
            "ANTHROPIC_API_KEY",
            "sk-ant-api03-" + "Zq7vK2mX" * 11,
            "api.anthropic.com",
            ["claude", "--allowedTools=Bash", "-p"],
            "ANTHROPIC_BASE_URL",
        ),
    ),
    "codex": Agent(
        "@openai/codex",
        ["codex", "exec"],
        ["codex", "exec", "resume", "--last"],
        {
            ".codex/AGENTS.md": INSTRUCTION,
            ".agents/skills/own-skill/SKILL.md": SKILL,
            ".codex/rules/default.rules": 'prefix_rule(pattern = ["git", "reset"], decision = "forbidden")\n',
            ".codex/config.toml": CODEX_CONFIG,
        },
        {"OPENAI_API_KEY": "mock"},
        KeyUse(
            "CODEX_API_KEY",
            "sk-proj-" + "Zq7vK2mX" * 11,
            "api.openai.com",
            ["codex", "exec", "--sandbox=danger-full-access", "--model=mock"],
        ),
    ),
    "gemini": Agent(
        "@google/gemini-cli",
        ["gemini", "--yolo", "-p"],
        ["gemini", "--yolo", "--resume", "latest", "-p"],
        {
            ".gemini/GEMINI.md": INSTRUCTION,
            ".gemini/skills/own-skill/SKILL.md": SKILL,
            ".gemini/policies/own.toml": GEMINI_POLICY,
            ".gemini/trustedFolders.json": json.dumps({"@WORKSPACE@": "TRUST_FOLDER"}),
            ".gemini/settings.json": json.dumps(
                {"security": {"auth": {"selectedType": "gemini-api-key"}}, "mcpServers": {"own": SERVER}}
            ),
        },
        {"GEMINI_API_KEY": "mock", "GEMINI_MODEL": "gemini-2.5-pro", "GOOGLE_GEMINI_BASE_URL": "@URL@"},
        KeyUse(
            "GEMINI_API_KEY",
            "AIza" + "Zq7vK2m" * 5,
            "generativelanguage.googleapis.com",
            ["gemini", "--yolo", "--skip-trust", "--model=gemini-2.5-pro", "-p"],
            "GOOGLE_GEMINI_BASE_URL",
            {".gemini/settings.json": json.dumps({"security": {"auth": {"selectedType": "gemini-api-key"}}})},
        ),
    ),
    "opencode": Agent(
        "opencode-ai",
        ["opencode", "run"],
        None,
        {
            ".config/opencode/AGENTS.md": INSTRUCTION,
            ".config/opencode/skills/own-skill/SKILL.md": SKILL,
            ".config/opencode/opencode.json": json.dumps(OPENCODE_CONFIG),
        },
        {"ANTHROPIC_API_KEY": "mock"},
        KeyUse(
            "ANTHROPIC_API_KEY",
            "sk-ant-api03-" + "Zq7vK2mX" * 11,
            "api.anthropic.com",
            ["opencode", "run", "--model=anthropic/mock"],
            "ANTHROPIC_BASE_URL",
            {
                ".config/opencode/opencode.json": json.dumps(
                    {"provider": {"anthropic": {"models": {"mock": {}}}}, "permission": "allow"}
                )
            },
        ),
    ),
}
