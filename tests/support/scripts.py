"""Generates random job scripts in the option syntaxes that each scheduler accepts."""

import random


def format_option(rng, long_name, short_name, value):
    forms = [f"--{long_name}={value}", f"--{long_name} {value}", f'--{long_name}="{value}"']
    return rng.choice(
        forms + ([f"-{short_name} {value}", f"-{short_name}{value}"] if short_name else [])
    )


def generate_slurm_memory_option(rng, key):
    size = rng.choice([f"{rng.randint(100, 9000)}{unit}" for unit in ("", "M", "mb", "000K")])
    return format_option(
        rng, key, None, rng.choice([size, f"{rng.randint(1, 9)}{rng.choice('Gg')}"])
    )


def generate_slurm_options(rng):
    randint = rng.randint
    nodes, tasks_per_node = randint(1, 4), randint(1, 6)
    layout_options = rng.choice(
        [
            [],
            [("ntasks", "n", randint(1, 12))],
            [("nodes", "N", nodes)],
            [("nodes", "N", nodes), ("ntasks", "n", randint(1, 12))],
            [("nodes", "N", nodes), ("ntasks-per-node", None, tasks_per_node)],
            [
                ("nodes", "N", nodes),
                ("tasks-per", None, tasks_per_node),
                ("ntasks", "n", nodes * tasks_per_node),
            ],
        ]
    )
    clock_limits = [
        randint(1, 500),
        f"{randint(1, 90)}:{randint(0, 59)}",
        f"{randint(0, 99)}:{randint(0, 59):02}:{randint(1, 59):02}",
    ]
    day_limits = [f"{randint(1, 9)}-{randint(0, 23)}{suffix}" for suffix in ("", ":30", ":30:01")]
    extra_options = [
        ("cpus-per-task", "c", randint(1, 8)),
        ("time", "t", rng.choice(clock_limits + day_limits)),
        ("job-name", "J", f"name{randint(1, 99)}"),
        (
            "array",
            "a",
            rng.choice([f"0-{randint(1, 20)}", f"1-{randint(5, 30)}:3", "1,4,9-12%2", "[2-5]"]),
        ),
    ]
    options = [
        format_option(rng, *option)
        for option in layout_options + rng.sample(extra_options, randint(0, 4))
    ]
    key = rng.choice(["mem", "mem-per-cpu"])
    return options + [generate_slurm_memory_option(rng, key) for _ in range(rng.choice([1, 1, 2]))]


def generate_gridengine_options(rng):
    randint = rng.randint

    def generate_size():
        return rng.choice(
            [f"{randint(100, 9000)}{rng.choice('Mm')}", f"{randint(1, 9)}.5{rng.choice('Gg')}"]
        )

    time_limit = rng.choice(
        [
            randint(300, 9999),
            f"{randint(0, 99)}:{randint(1, 59)}:00",
            f"{randint(1, 9)}::",
            f":{randint(5, 59)}:",
        ]
    )
    extra_options = [
        f"-pe smp {randint(1, 8)}",
        f"-N name{randint(1, 99)}",
        f"-t {randint(1, 5)}-{randint(6, 40)}:{randint(1, 3)}",
    ]
    extra_options += [f"-l h_rt={time_limit}", "-cwd -j y", f"-l h_vmem={generate_size()},s_core=0"]
    extra_options += [f"-soft -l h_vmem={generate_size()} -hard"]
    return [*rng.sample(extra_options, randint(1, 6)), f"-l h_vmem={generate_size()}"]


def generate_script(seed, prefix):
    """Return a script that the scheduler accepts, though some directives may be ignored."""
    rng = random.Random(seed)
    options = (
        generate_slurm_options(rng) if prefix == "#SBATCH" else generate_gridengine_options(rng)
    )
    rng.shuffle(options)
    lines = ["#!/bin/bash"]
    while options:
        option_count = rng.choice([1, 1, 2])
        line = " ".join([prefix, *options[:option_count]]) + rng.choice(["", "", " ", "\t# -n 9"])
        lines += [rng.choice([""] * 14 + [" ", "#"]) + line]
        lines += rng.choice([[]] * 14 + [[""], ["  # a comment"], ["set -e"]])
        options = options[option_count:]
    return "\n".join([*lines, "true", ""])


def corrupt_script(seed, script):
    """Return `script` with three mutations, such as typos, an en dash, CRLF or a BOM."""
    mutations = [
        lambda text: text.replace("#SBATCH", "#sbatch", 1),
        lambda text: text.replace("#!/bin/bash\n", ""),
        lambda text: text.replace(" --", " \u2013", 1),
        lambda text: text.replace("=", " = ", 1),
        lambda text: text.replace("--mem=", "--memory="),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
    ]
    for index in sorted(random.Random(seed).sample(range(len(mutations)), 3)):
        script = mutations[index](script)
    return script
