"""The `python` task."""

import ast
import inspect
import linecache
import re
import sys
import warnings
from collections.abc import Callable
from functools import reduce
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from tejun.tasks.context import Context
from tejun.tasks.errors import PermanentError
from tejun.tasks.step_check import StepCheck
from tejun.tasks.traits import builtin_traits

from .inputs import one_of

# Dataclasses and Pydantic look a class's module up by name, so the code's module has to exist.
_CODE_MODULE = "tejun_step_code"
sys.modules.setdefault(_CODE_MODULE, ModuleType(_CODE_MODULE))


def _check(step: StepCheck) -> None:
    step.require_one_of("code", "function")
    for found in step.placeholders("code"):
        # An f-string or a `string.Template` has a `${name}` of its own.
        if not (re.search(r"\bf[\"']|Template\(", found.code) and re.search(rf"\b{found.name}\b", found.code)):
            step.report_placeholder(found, "args", "the parameter NAME of main")
    if type(code := step.inputs.get("code")) is str and not step.findings:
        try:
            with warnings.catch_warnings(action="ignore"):
                ast.parse(code)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            line = (getattr(error, "text", None) or "").strip()
            step.report("code", f"this is not valid Python: {getattr(error, 'msg', error)}", text=line, rule="bad-code")


@builtin_traits(literal="code", killable=True, check=_check)
def python(
    ctx: Context, *, code: str | None = None, function: str | None = None, args: dict[str, Any] | None = None
) -> Any:
    """Call the `main` that `code` defines, or a `function` named as `package.module:name`.

    It gets `args` as keyword arguments, and the task's context if it has a parameter `ctx`. It may be
    async. A map that it returns becomes the outputs; any other value is `result`. `code` is literal.

    Code that cannot be parsed and arguments that do not fit are never retried. What the function raises
    fails the attempt under its own name. With a timeout, it runs in a separate process.
    """
    one_of(code=code, function=function)
    target = _defined(code, ctx.step_id) if code is not None else _imported(function or "", ctx)
    return target(**_arguments(target, args or {}, ctx))


def _defined(code: str, step_id: str) -> Callable[..., Any]:
    filename = f"<code of {step_id}>"
    try:
        compiled = compile(code, filename, "exec", dont_inherit=True)
    except SyntaxError as error:
        hint = "; code is literal, so pass values through `args`" if "${" in (error.text or "") else ""
        raise PermanentError(f"line {error.lineno} of the code is not valid: {error.msg}{hint}") from None
    linecache.cache[filename] = (len(code), None, code.splitlines(keepends=True), filename)
    namespace: dict[str, Any] = {"__name__": _CODE_MODULE}
    exec(compiled, namespace)
    main: object = namespace.get("main")
    if not callable(main):
        raise PermanentError("the code must define a function named `main`")
    return main


def _imported(reference: str, ctx: Context) -> Callable[..., Any]:
    module_name, _, name = reference.partition(":")
    if module_name.endswith(".py") or not all(part.isidentifier() for part in f"{module_name}.{name}".split(".")):
        raise PermanentError(f'`function` must look like module:name or package.module:name, not "{reference}"')
    module = _import(module_name, ctx.workflow_directory)
    try:
        target: object = reduce(getattr, name.split("."), module)
    except AttributeError:
        target = None
    if not callable(target):
        raise PermanentError(f'the module "{module_name}" has no function named "{name}"')
    return target


def _import(name: str, folder: Path) -> ModuleType:
    """Import a module that is installed, or lies beside the workflow."""
    top = name.partition(".")[0]
    beside = [path for path in (folder / top / "__init__.py", folder / f"{top}.py") if path.is_file()]
    if (beside or (folder / top).is_dir()) and str(folder) not in sys.path:
        sys.path.append(str(folder))
    try:
        module = import_module(name)
    except ModuleNotFoundError as error:
        raise PermanentError(f'cannot import "{name}": {error}') from None
    # A process has one module of each name; running another workflow's `helpers.py` would be a silent fault.
    loaded = getattr(sys.modules[top], "__file__", None) or "a built-in module"
    if beside and Path(loaded).resolve() != beside[0].resolve():
        raise PermanentError(f'the name "{top}" is taken by {loaded}; rename {beside[0]}')
    return module


def _arguments(target: Callable[..., Any], args: dict[str, Any], ctx: Context) -> dict[str, Any]:
    try:
        signature = inspect.signature(target)
    except ValueError:  # some functions written in C do not tell
        return args
    arguments = {"ctx": ctx, **args} if "ctx" in signature.parameters else args
    try:
        signature.bind(**arguments)
    except TypeError as error:
        given = ", ".join(args) or "nothing"
        hint = "; each of its entries is a parameter of its own" if list(signature.parameters) == ["args"] else ""
        raise PermanentError(f"`args` does not fit the function: {error} (it holds {given}){hint}") from None
    return arguments
