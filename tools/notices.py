"""Print the licences of the shared libraries in sys.argv, and of the code that is compiled in.

Exit with an error if one of them is under the GPL without a runtime exception, or if the licence of
a library is unknown or has no text.
"""

import json
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

CONDA_PREFIX = Path(os.environ["JOBFIT_ENV"])
NODE_MODULES = Path(__file__).parents[1] / "web/node_modules"
HEADER_ONLY_PACKAGES = {"cli11", "cpp-httplib", "inja", "nlohmann_json", "tomlplusplus"}
NPM_PACKAGES = ("preact", "uplot")

# Matches GPL and AGPL but not LGPL, also in the non-SPDX names of older packages, such as "GPLv2+".
GPL_PATTERN = re.compile(r"\bA?GPL|\bGNU (Affero )?General Public", re.IGNORECASE)
RUNTIME_EXCEPTION_PATTERN = re.compile(r"\bWITH (GCC|Classpath)-exception", re.IGNORECASE)


@dataclass
class Package:
    name: str
    version: str
    licence: str
    licence_files: list[Path]
    libraries: set[Path]
    home_page: str


def requires_gpl(expression: str) -> bool:
    """Whether every choice in the SPDX `expression` includes a GPL without a runtime exception."""
    # Replace each parenthesised group with its result, innermost first.
    while group := re.search(r"\(([^()]*)\)", expression):
        result = "GPL" if requires_gpl(group[1]) else "allowed"
        expression = f"{expression[: group.start()]} {result} {expression[group.end() :]}"
    return all(
        any(
            GPL_PATTERN.search(licence) and not RUNTIME_EXCEPTION_PATTERN.search(licence)
            for licence in choice.split(" AND ")
        )
        for choice in expression.split(" OR ")
    )


def find_conda_packages(libraries: set[Path]) -> list[Package]:
    """Return the header-only packages, and the packages that installed one of `libraries`."""
    packages = []
    for metadata_file in sorted(CONDA_PREFIX.glob("conda-meta/*.json")):
        metadata = json.loads(metadata_file.read_text())
        files = set(metadata["files"])
        package_libraries = {library for library in libraries if f"lib/{library.name}" in files}
        if package_libraries or metadata["name"] in HEADER_ONLY_PACKAGES:
            info_directory = Path(metadata["extracted_package_dir"]) / "info"
            licence_files = [
                *sorted(file for file in info_directory.glob("licenses/**/*") if file.is_file()),
                *sorted(
                    CONDA_PREFIX / file for file in files if file.startswith("share/licenses/")
                ),
            ]
            home_page = json.loads((info_directory / "about.json").read_text())["home"]
            name, version, licence = metadata["name"], metadata["version"], metadata["license"]
            packages.append(
                Package(name, version, licence, licence_files, package_libraries, home_page)
            )
    return packages


def read_npm_package(name: str) -> Package:
    metadata = json.loads((NODE_MODULES / name / "package.json").read_text())
    licence_files = [NODE_MODULES / name / "LICENSE"]
    version, licence, home_page = metadata["version"], metadata["license"], metadata["homepage"]
    return Package(name, version, licence, licence_files, set(), home_page)


def find_licence_errors(packages: list[Package], libraries: set[Path]) -> list[str]:
    errors = []
    for package in packages:
        if requires_gpl(package.licence):
            file_names = ", ".join(sorted(library.name for library in package.libraries))
            errors.append(
                f"cannot bundle {package.name} {package.version} ({file_names or 'compiled in'}): "
                f"{package.licence} is a GPL licence without a runtime exception. Remove the "
                "dependency, or pin a build that does not link it in environment.yml."
            )
        if not package.licence_files:
            errors.append(f"cannot bundle {package.name}: its package has no licence text.")
    for library in sorted(libraries.difference(*(package.libraries for package in packages))):
        errors.append(
            f"cannot bundle {library}: its licence is unknown, because no package in "
            f"{CONDA_PREFIX} installed it."
        )
    return errors


def print_notice(package: Package) -> None:
    print(f"\n{'=' * 80}\n{package.name} {package.version}: {package.licence}\n{'=' * 80}")
    print(f"\nSource code: {package.home_page}")
    for file in package.licence_files:
        print(f"\n{file.read_text(errors='replace')}")


def main() -> None:
    libraries = {Path(argument).resolve() for argument in sys.argv[1:]}
    packages = [*find_conda_packages(libraries), *map(read_npm_package, NPM_PACKAGES)]
    if errors := find_licence_errors(packages, libraries):
        sys.exit("\n".join(errors))
    print("jobfit ships with the following software, each under its own licence.")
    print("The shared libraries in lib/jobfit are conda-forge's builds, and you may replace them.")
    for package in packages:
        print_notice(package)


if __name__ == "__main__":
    main()
