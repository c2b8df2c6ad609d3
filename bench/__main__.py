"""Run the named benchmarks, or all of them."""

import importlib
import pkgutil
import sys

import bench

modules = [
    importlib.import_module(f"bench.{module.name}")
    for module in pkgutil.iter_modules(bench.__path__)
    if module.name != "__main__"
]
benchmarks = {
    module.__name__.removeprefix("bench."): module for module in modules if hasattr(module, "main")
}
if unknown_names := set(sys.argv[1:]) - set(benchmarks):
    sys.exit(
        f"unknown benchmark {', '.join(unknown_names)}: expected one of {', '.join(benchmarks)}"
    )
for name in sys.argv[1:] or benchmarks:
    print(f"\n## {name}\n", flush=True)
    benchmarks[name].main()
