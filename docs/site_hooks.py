"""MkDocs hooks: the pages at the repository's root, and the commands' help."""

import subprocess
import sys
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parent.parent


def on_files(files, config):
    for name in "README.md", "CONTRIBUTING.md", "ARCHITECTURE.md", "LICENSE":
        text = (ROOT / name).read_text("utf-8").replace("](docs/", "](")
        files.append(File.generated(config, name, content=text))


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri != "reference/command-line.md":
        return markdown
    command = [sys.executable, "-m", "typer", "ccm.cli", "utils", "docs", "--name", "ccm"]
    return f"{markdown}\n#{subprocess.check_output(command, text=True)}"
