"""How each client is pointed at the scripted model and run without a terminal. Nothing here wires Peer in."""

from dataclasses import dataclass

from tests.e2e.clients.model import URL

FULL_CONTEXT = 60_000  # tokens: more than any client below is told that it may hold


@dataclass(frozen=True)
class Setup:
    env: dict
    files: dict  # by path under HOME: TOML or JSON, as the suffix says
    command: list  # then the arguments to resume, then the prompt
    resume: str
    session_key: str  # the key in the client's JSON output that holds the session's id
    prompt_flag: tuple = ("-p",)
    compact: str | None = None  # a slash command; the others compact when the context is full


QUIET_GEMINI_FAMILY = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
}

SETUPS = {
    "claude": Setup(
        env={
            "ANTHROPIC_BASE_URL": URL,
            "ANTHROPIC_API_KEY": "dummy",
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_TELEMETRY": "1",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        },
        files={".claude/settings.json": {"permissions": {"defaultMode": "acceptEdits", "allow": ["Bash"]}}},
        command=["claude", "--output-format", "json"],
        resume="--resume",
        session_key="session_id",
        compact="/compact",
    ),
    "codex": Setup(
        env={"SCRIPTED_KEY": "dummy"},
        files={
            ".codex/config.toml": {
                "model_provider": "scripted",
                "model_auto_compact_token_limit": 50_000,
                "check_for_update_on_startup": False,
                "approval_policy": "never",
                "sandbox_mode": "workspace-write",
                # Scratch homes lie in the temporary folder, and must be as read-only to commands as a real one.
                "sandbox_workspace_write": {"exclude_slash_tmp": True},
                "model_providers": {
                    "scripted": {
                        "name": "scripted",
                        "base_url": f"{URL}/v1",
                        "env_key": "SCRIPTED_KEY",
                        "wire_api": "responses",
                    }
                },
                "analytics": {"enabled": False},
                "feedback": {"enabled": False},
                "features": {"daemon_auto_start": False, "daemon_updates": False, "plugins": False},
            }
        },
        command=["codex", "exec", "--json", "--dangerously-bypass-hook-trust"],
        resume="resume",
        session_key="thread_id",
        prompt_flag=(),
    ),
    "gemini": Setup(
        env={
            "GEMINI_API_KEY": "dummy",
            "GOOGLE_GEMINI_BASE_URL": URL,
            "GEMINI_MODEL": "gemini-2.5-pro",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        },
        files={
            ".gemini/settings.json": {"security": {"auth": {"selectedType": "gemini-api-key"}}, **QUIET_GEMINI_FAMILY}
        },
        command=["gemini", "--yolo", "-o", "json"],
        resume="--resume",
        session_key="session_id",
        compact="/compress",  # taken for a plain prompt when a SessionStart hook has added context to it
    ),
    "qwen": Setup(
        env={"OPENAI_API_KEY": "dummy", "OPENAI_BASE_URL": f"{URL}/v1", "OPENAI_MODEL": "qwen3-coder-plus"},
        files={".qwen/settings.json": {"security": {"auth": {"selectedType": "openai"}}, **QUIET_GEMINI_FAMILY}},
        command=["qwen", "--yolo", "-o", "json"],
        resume="--resume",
        session_key="session_id",
        compact="/compress",
    ),
    "opencode": Setup(
        env={
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
            "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
            "npm_config_offline": "true",
        },
        files={
            ".config/opencode/opencode.json": {
                "model": "scripted/scripted",
                "autoupdate": False,
                "share": "disabled",
                "provider": {
                    "scripted": {
                        "npm": "@ai-sdk/openai-compatible",
                        "options": {"baseURL": f"{URL}/v1", "apiKey": "dummy"},
                        "models": {"scripted": {"limit": {"context": 55_000, "output": 4000}}},
                    }
                },
            }
        },
        command=["opencode", "run", "--format", "json"],
        resume="--session",
        session_key="sessionID",
        prompt_flag=(),
    ),
    "pi": Setup(
        env={"PI_OFFLINE": "1", "PI_TELEMETRY": "0"},
        files={
            ".pi/agent/models.json": {
                "providers": {
                    "scripted": {
                        "baseUrl": f"{URL}/v1",
                        "api": "openai-completions",
                        "apiKey": "dummy",
                        "models": [{"id": "scripted", "contextWindow": 70_000}],
                    }
                }
            },
            ".pi/agent/settings.json": {
                "defaultProvider": "scripted",
                "defaultModel": "scripted",
                "enableInstallTelemetry": False,
                "compaction": {"keepRecentTokens": 1},
            },
        },
        command=["pi", "--mode", "json"],
        resume="--session",
        session_key="id",
    ),
}
