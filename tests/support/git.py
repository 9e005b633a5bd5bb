import os
import subprocess

_ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{role}_NAME": "Test" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "test@example.com" for role in ("AUTHOR", "COMMITTER")},
}


def git(*arguments):
    """Runs git in the current directory, whatever the user's own settings are."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    subprocess.run(["git", *arguments], env=inherited | _ENVIRONMENT, check=True, capture_output=True)


def commit(message="Change"):
    git("add", "--all")
    git("commit", "--allow-empty", "--message", message)
