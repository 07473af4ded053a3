"""Time `ctcasr lm` against KenLM's lmplz and query, which must be on the PATH, as whole processes.

For a short run, give the first lines of a text.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CTCASR = [sys.executable, "-m", "ctcasr", "lm"]


def run(command: list[str | Path], text: Path) -> tuple[str, str]:
    """The cost, as table cells, and the output of a command that may read `text` as its input."""
    with text.open("rb") as source, tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdin=source, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        if status:
            sys.exit(output.read())
        cpu_seconds = usage.ru_utime + usage.ru_stime
        return f"{seconds:.1f} | {cpu_seconds:.1f} | {usage.ru_maxrss // 1024}", output.read()


def perplexity(output: str) -> str:
    return re.findall(r'(?:Perplexity including OOVs:|"perplexity":)\s+([\d.]+)', output)[0][:7]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="one normalised sentence a line")
    parser.add_argument("held_out", type=Path, help="the same, for perplexity")
    parser.add_argument("--order", default="3")
    parser.add_argument("--prune", default="0")
    arguments = parser.parse_args()
    text, held_out, order, prune = arguments.text, arguments.held_out, arguments.order, arguments.prune

    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder, "ours.arpa"), Path(folder, "theirs.arpa")
        run([*CTCASR, "build", held_out, "-o", ours], held_out)  # compiles the kernels, once per installation
        run([*CTCASR, "eval", ours, held_out], held_out)
        builds = {
            theirs: ["lmplz", "-S", "4G", "-o", order, "--prune", *prune.split(","), "--arpa", theirs],
            ours: [*CTCASR, "build", text, "--order", order, "--prune", prune, "-o", ours],
        }
        print("| Command | Seconds | CPU seconds | Peak MB | Perplexity |\n| --- | --- | --- | --- | --- |")
        for (model, command), name in zip(builds.items(), ["lmplz -S 4G", "ctcasr lm build"], strict=True):
            cost, _ = run(command, text)
            _, output = run(["query", "-v", "summary", model], held_out)
            print(f"| `{name}` | {cost} | {perplexity(output)} |")
        for sample in (held_out, text):
            os.environ["CTCASR_CACHE"] = tempfile.mkdtemp(dir=folder)  # so that the ARPA file is parsed
            queries = {
                "query": ["query", "-v", "summary", ours],
                "ctcasr lm eval": [*CTCASR, "eval", ours, sample, "--json"],
            }
            for name, command in queries.items():
                cost, output = run(command, sample)
                print(f"| `{name}` on {sample.name} | {cost} | {perplexity(output)} |")


if __name__ == "__main__":
    main()
