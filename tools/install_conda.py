"""Install conda-forge packages into a folder, on a machine that has no conda tool."""

import argparse
import asyncio
import os
from pathlib import Path

from rattler import VirtualPackage, install, solve


async def install_into(prefix: Path, specs: list[str]) -> None:
    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix.resolve(), show_progress=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path)
    parser.add_argument("specs", nargs="+")
    arguments = parser.parse_args()
    asyncio.run(install_into(arguments.prefix, arguments.specs))
    # Skips Python's shutdown, during which one of rattler's threads can crash the process.
    os._exit(0)


if __name__ == "__main__":
    main()
