"""`report` at 10 million jobs, on the store of the dashboard's benchmark."""

from bench.serve import ENV, STORE, make_store
from bench.timing import JOBFIT, Command, measure_cost, print_table

ARGUMENT_LISTS = [
    "",
    "--changes",
    "--since 2026-12-01 --until 2027-01-01 --compare",
    "--since 2026-12-01T10:00",
    "--user u1",
    "--name task_7",
    "--failures --user u1",
    "--by user --json",
    "--by host --json",
    "--by account --per month --json",
    "--by user --per day --csv",
]


def measure_report(arguments: str) -> list[str]:
    command: Command = [JOBFIT, "report", *arguments.split()]
    measure_cost(command, ENV)  # It may save daily totals.
    for result_file in STORE.glob("history/totals/*.result*"):
        result_file.unlink()
    costs = [measure_cost(command, ENV) for _ in range(2)]
    return [
        f"`{f'report {arguments}'.strip()}`",
        *(f"{cost.wall_seconds:.2f} ({cost.cpu_seconds:.2f})" for cost in costs),
    ]


def main() -> None:
    make_store()
    print_table(
        ["Seconds, with CPU time in brackets", "With daily totals", "With saved results too"],
        map(measure_report, ARGUMENT_LISTS),
    )
