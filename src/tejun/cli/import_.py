"""Convert a Dify or n8n export into a workflow.yaml, with a REPORT.md on each node.

A node that has no counterpart becomes a task in tasks.py that fails until you write it. Keys in the export
become secrets. None of the export's code is run.

Examples:
  tejun import chatflow.yml -o chatflow
  tejun import orders.json -o orders --json
"""

import argparse
import os
import shlex
from pathlib import Path

from tejun.console.text import printable
from tejun.importers import convert_export
from tejun.importers.conversion import Conversion
from tejun.importers.project import REPORT, WORKFLOW, project_files
from tejun.language import WorkflowError

from .new_files import refuse_existing, write_file
from .options import add_json_option
from .output import SUCCEEDED, print_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a Dify DSL file or an n8n workflow")
    parser.add_argument("-o", "--output", metavar="DIR", default=".", help="the folder to write to; by default, here")
    parser.add_argument("--force", action="store_true", help="overwrite files that are there already")
    add_json_option(parser)


def main(args: argparse.Namespace) -> int:
    conversion, directory = convert_export(args.file), Path(args.output)
    files = {
        directory / name: text
        for name, text in project_files(conversion, Path(args.file).name).items()
        if not (name in conversion.stubs and os.path.lexists(directory / name))
    }
    if any(path.exists() and path.samefile(args.file) for path in files):
        raise WorkflowError(f"{args.file} is the export, and would be overwritten\nhint: name another folder with -o")
    if not args.force:
        refuse_existing(files, "name another folder with -o, or overwrite with --force")
    for path, text in files.items():
        write_file(path, text.encode(errors="replace"), overwrite=True)
    if args.json:
        mask = conversion.secrets.mask
        nodes = [
            {"name": mask(node.name), "type": node.type, "step": node.step, "supported": node.supported}
            for node in conversion.nodes
        ]
        print_json({"format": conversion.format, "nodes": nodes})
    else:
        print(printable("\n".join([*(f"  wrote  {path}" for path in files), "", *_summary(conversion, directory)])))
    return SUCCEEDED


def _summary(conversion: Conversion, directory: Path) -> list[str]:
    nodes = conversion.nodes
    lines = [f"Converted {sum(node.supported for node in nodes)} of {len(nodes)} {conversion.product} nodes."]
    lists = {
        "Left for you to write": [node.step or node.name for node in nodes if not node.supported],
        "Secrets to set": list(conversion.secrets.purposes),
        "Other settings": list(conversion.environment),
    }
    lines += [f"{label}: {_some(names)}" for label, names in lists.items() if names]
    return [*lines, "", f"Read {directory / REPORT}, then:", f"  tejun check {shlex.quote(str(directory / WORKFLOW))}"]


def _some(names: list[str]) -> str:
    return ", ".join(names[:10]) + (f" and {len(names) - 10} more" if len(names) > 10 else "")
