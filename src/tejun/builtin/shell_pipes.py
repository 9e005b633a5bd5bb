"""Makes a bash script fail where any command of a pipe fails, unless that command's reader stopped early.

bash's own `pipefail` cannot tell the two apart: `yes | head` fails under it, and `if seq 99999 | grep -q 5` is
false. So each pipeline `a | b` becomes `{ a | cat | b; _tejun_pipe; }`, on the same lines. The function gives the
status, which `set -e`, `if` and `||` then treat as they treat any other. The `cat` dies of SIGPIPE exactly when
`b` has left output unread, which excuses a writer that reports a broken pipe with an exit code of its own.
"""

import re

_STATUS = (
    '_tejun_pipe() { set -- "${PIPESTATUS[@]}"; local _code=0; while [ $# -gt 1 ]; do '
    'case "$1 $2" in "0 "*|"141 "*|*" 141") ;; *) _code=$1;; esac; shift; done; '
    "return $(($1 ? $1 : _code)); }; "
)
_RELAY = " command -p cat 2>/dev/null |"

_SPACE = re.compile(r"(?:[ \t]|\\\n|#[^\n]*)*")
_OPERATOR = re.compile(r";;&?|;&|&&|\|\||\|&?|<<<|<<-?|&>>?|[<>]&|>\||[<>](?!\()|[;&()\n]")
_PLAIN = re.compile(r"""\\.|'[^']*'|\$'(?:[^'\\]|\\.)*'|[^ \t\n;&|()<>'"`]""", re.DOTALL)
_CLOSERS = {"if": "fi", "case": "esac", "{": "}", "(": ")"} | dict.fromkeys(("while", "until", "for", "select"), "done")
_ENDS_OF_LISTS = {*_CLOSERS.values(), "then", "do", "else", "elif"}
_SEPARATORS = {"", "\n", ";", "&", "&&", "||", "|", "|&", ")", "`", ";;", ";&", ";;&"}


class _Unreadable(Exception):
    """The script has a syntax error, or syntax that is not known here."""


def with_strict_pipes(script: str) -> str:
    """The script to give to bash. One that deals with its pipes itself, or cannot be read, gets plain `pipefail`."""
    if "|" not in script:
        return script
    try:
        insertions = None if re.search("pipefail|PIPESTATUS", script) else _Scanner(script).scan()
    except (_Unreadable, RecursionError):
        insertions = None
    if insertions is None:
        return f"set -o pipefail; {script}"
    pieces, done = [_STATUS] if insertions else [], 0
    for at, text in sorted(insertions, key=lambda insertion: insertion[0]):
        pieces += script[done:at], text
        done = at
    return "".join(pieces) + script[done:]


class _Scanner:
    """Reads just enough of the shell's grammar to find where each pipeline starts and ends."""

    def __init__(self, script: str) -> None:
        self._script = script
        self._at = self._token_start = 0
        self._in_backticks = False
        self._here_documents: list[str] = []
        self._insertions: list[tuple[int, str]] = []

    def scan(self) -> list[tuple[int, str]]:
        self._commands("")
        return self._insertions

    def _commands(self, *closers: str) -> str:
        """Read pipelines up to one of the `closers`, and return that."""
        token = self._token()
        while token not in closers:
            if token in ("", ")", ";;"):
                raise _Unreadable
            is_filler = token in ("\n", ";", "&", "&&", "||", "!", "time", "then", "elif", "else", "do")
            token = self._token() if is_filler else self._pipeline(token)
        return token

    def _pipeline(self, token: str) -> str:
        """Read the pipeline that starts with `token`, and return the token after it."""
        start, relays, has_pipe = self._token_start, [], False
        while True:
            program = token
            token, end = self._command(token)
            if token not in ("|", "|&"):
                break
            has_pipe = True
            if program != "tail":  # `tail -f` ends when its reader does, which a relay would hide from it.
                relays.append((self._at, _RELAY))
            while (token := self._token()) == "\n":
                pass
        if has_pipe and token != "&":  # In the background, `$!` must stay the last command's process.
            self._insertions += [(start, "{ "), *relays, (end, "; _tejun_pipe; }")]
        return token

    def _command(self, token: str) -> tuple[str, int]:
        """Read the command that starts with `token`. Returns the token after it, and where it ended."""
        is_compound = token in _CLOSERS
        if token == "case":
            self._case()
        elif token == "(" and self._script.startswith("(", self._at):
            self._skip_to(")", nesting="(")
        elif token == "[[":
            self._tokens_to("]]")
        elif is_compound:
            if token in ("for", "select") and self._token() == "(":
                self._skip_to(")", nesting="(")
            self._commands(_CLOSERS[token])
        elif token == "function":
            self._token()
        is_definition = token == "function"
        while True:
            previous, end, token = token, self._at, self._token()
            if token == "(":  # Of a function's definition, or of an array.
                self._tokens_to(")")
                is_definition = not previous.endswith("=")
            elif is_definition and token in _CLOSERS:
                return self._command(token)
            elif token in _SEPARATORS or (is_compound and token in _ENDS_OF_LISTS):
                return token, end

    def _case(self) -> None:
        self._tokens_to("in")
        while self._tokens_to(")", "esac") == ")" and self._commands(";;", ";&", ";;&", "esac") != "esac":
            pass

    def _tokens_to(self, *closers: str) -> str:
        while (token := self._token()) not in closers:
            if not token:
                raise _Unreadable
        return token

    def _token(self) -> str:
        """The next operator or word as it is written, or nothing at the end."""
        self._take(_SPACE)
        start = self._at
        if self._in_backticks and self._script.startswith("`", start):
            self._at += 1
        elif not (operator := self._take(_OPERATOR)):
            while self._expansion() or self._quoted() or self._take(_PLAIN):
                pass
            if start == self._at < len(self._script):
                raise _Unreadable
        elif operator in ("<<", "<<-"):
            self._here_documents.append(re.sub(r"""['"\\]""", "", self._token()))
        elif operator == "\n":
            while self._here_documents:
                self._take(re.compile(rf"(?ms).*?(?:^\t*{re.escape(self._here_documents.pop(0))}$\n?|\Z)"))
            self._token_start = start
            return operator
        self._token_start = start
        return self._script[start : self._at]

    def _quoted(self) -> bool:
        if opens := self._skip('"'):
            self._skip_to('"')
        return opens

    def _expansion(self, *, quoted: bool = False) -> bool:
        if self._skip("$(("):
            self._at -= 1
            self._skip_to(")", nesting="(")
        elif self._skip("$(") or (not quoted and (self._skip("<(") or self._skip(">("))):
            self._commands(")")
        elif self._skip("${"):
            self._skip_to("}")
        elif not self._in_backticks and self._skip("`"):
            self._in_backticks = True
            self._commands("`")
            self._in_backticks = False
        else:
            return False
        return True

    def _skip_to(self, closer: str, nesting: str = "") -> None:
        """Pass over text in which only expansions hold commands."""
        while not self._skip(closer):
            if self._at >= len(self._script):
                raise _Unreadable
            if nesting and self._skip(nesting):
                self._skip_to(closer, nesting)
            elif not (self._expansion(quoted=True) or self._quoted()):
                self._at += 2 if self._script[self._at] == "\\" else 1

    def _skip(self, text: str) -> bool:
        if found := self._script.startswith(text, self._at):
            self._at += len(text)
        return found

    def _take(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self._script, self._at)
        self._at = found.end() if found else self._at
        return found[0] if found else ""
