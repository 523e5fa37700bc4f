"""Fails if a relative link is dead: in the Markdown files, or in the HTML of `cargo doc`."""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

REPOSITORY = Path(__file__).resolve().parent.parent


@cache
def prose(page: Path) -> str:
    """A page without its code, its scripts, and what rustdoc copies from other crates' traits."""
    text = page.read_text(encoding="utf-8")
    return re.sub(r"(?ms)^```.*?^```|<script.*?</script>|<h2 id=.blanket-impl.*", "", text)


def links(page: Path) -> list[str]:
    if page.suffix == ".html":
        return re.findall(r'<(?:a|img)\b[^>]*? (?:href|src)="([^"]*)"', prose(page))
    inline = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    return inline + re.findall(r"(?m)^\[[^]]+\]: (\S+)", prose(page))


def anchors(page: Path) -> list[str]:
    if page.suffix == ".html":
        return re.findall(r' id="([^"]*)"', prose(page))
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def dead_links(page: Path) -> Iterator[str]:
    for link in links(page):
        parts = urlsplit(link)
        if parts.scheme:
            continue
        target = (page.parent / unquote(parts.path)).resolve() if parts.path else page
        # Elsewhere rustdoc makes the anchors, and some exist only through its scripts.
        needs_anchor = parts.fragment and (target.suffix == ".md" or "manual" in target.parts)
        if not target.exists() or (needs_anchor and parts.fragment not in anchors(target)):
            yield link
    if page.suffix == ".md":
        text = re.sub(r"`[^`\n]*`", "", prose(page))
        labels = re.findall(r"\]\[([^]]+)\]", text)
        yield from (label for label in labels if f"\n[{label}]: " not in text)


def main() -> None:
    def output(*command: str) -> str:
        return subprocess.check_output(command, cwd=REPOSITORY, text=True)

    metadata = json.loads(output("cargo", "metadata", "--no-deps", "--format-version", "1"))
    html = list((Path(metadata["target_directory"]) / "doc" / "sundials_ida").rglob("*.html"))
    if not html:
        sys.exit("Run `cargo doc --no-deps --features _full` first.")
    markdown = [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md")]
    dead = [f"{page}: dead link {link}" for page in markdown + html for link in dead_links(page)]
    sys.exit("\n".join(dead) or None)


if __name__ == "__main__":
    main()
